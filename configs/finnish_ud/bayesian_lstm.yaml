model:
  class_path: BayesianLSTM
  init_args:
    kl_weight: 0.01
data:
  class_path: FinnishUDDataModule
  init_args:
    train_size: 10000
