model:
  class_path: BayesianLSTM
  init_args:
    kl_weight: 0.01
data:
  class_path: DanPlusDataModule
  init_args:
    train_size: 4000
