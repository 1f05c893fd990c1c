model:
  class_path: SNGPTransformer
  init_args:
    learning_rate: 2.0e-4
data:
  class_path: ClincPlusDataModule
  init_args:
    train_size: 15000
