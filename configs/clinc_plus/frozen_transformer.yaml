model:
  class_path: FrozenTransformer
data:
  class_path: ClincPlusDataModule
  init_args:
    train_size: 15000
