model: BayesianLSTM
data:
  class_path: FinnishUDDataModule
  init_args:
    train_size: 10000
