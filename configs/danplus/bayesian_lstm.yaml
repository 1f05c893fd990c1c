model: BayesianLSTM
data:
  class_path: DanPlusDataModule
  init_args:
    train_size: 4000
