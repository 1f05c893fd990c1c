model:
  class_path: FewShotTransformer
data:
  class_path: FinnishUDDataModule
  init_args:
    train_size: 10000
    batch_size: 16
    max_length: 128
