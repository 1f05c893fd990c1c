model:
  class_path: VariationalLSTM
  init_args:
    embedding_size: 256
data:
  class_path: ClincPlusDataModule
  init_args:
    train_size: 15000
    batch_size: 64
    vocab_size: 2000
trainer:
  max_epochs: 12
