model:
  class_path: FewShotTransformer
data:
  class_path: ClincPlusDataModule
  init_args:
    train_size: 15000
