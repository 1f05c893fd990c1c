model:
  class_path: FewShotTransformer
data:
  class_path: DanPlusDataModule
  init_args:
    train_size: 4000
    batch_size: 16
    max_length: 128
