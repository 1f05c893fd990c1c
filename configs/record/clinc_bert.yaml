# SNGP on BERT-base, to compare with Google's. docs/results.md has its figures.
model:
  class_path: SNGPTransformer
  init_args:
    backbone: google-bert/bert-base-uncased
    dense_size: 768
    learning_rate: 1.0e-4
data:
  class_path: ClincPlusDataModule
  init_args:
    batch_size: 64
    calibration_size: 0.1
trainer:
  max_epochs: 3
  precision: bf16-mixed
