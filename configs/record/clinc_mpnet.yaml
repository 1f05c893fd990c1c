# The strongest model for CLINC. docs/results.md has its figures.
model:
  class_path: SNGPTransformer
  init_args:
    backbone: sentence-transformers/all-mpnet-base-v2
    dense_size: 768
    learning_rate: 5.0e-5
data:
  class_path: ClincPlusDataModule
  init_args:
    batch_size: 64
    calibration_size: 0.1
trainer:
  max_epochs: 3
  precision: bf16-mixed
