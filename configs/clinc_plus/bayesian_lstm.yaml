model:
  class_path: BayesianLSTM
  init_args:
    embedding_size: 256
    dropout: 0.5
    piece_dropout: 0.05
    kl_weight: 0.01
data:
  class_path: ClincPlusDataModule
  init_args:
    train_size: 15000
    batch_size: 64
    vocab_size: 2000
trainer:
  max_epochs: 12
