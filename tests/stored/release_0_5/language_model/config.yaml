seed_everything: 0
model:
  class_path: uq_nlp.methods.LanguageModel
  init_args:
    backbone: /tmp/release_0_5/decoder
    template: 'Classify the text with one of these labels:

      {labels}


      {examples}Text: {text}

      Label:'
    descriptions: null
    examples: null
    chat: true
    max_tokens: 16384
    num_bins: 15
    alpha: 0.05
    aggregation: mean
    conformal_alpha: 0.2
    conformal_score: lac
    conformal_scope: overall
    raps_penalty: 0.01
    raps_rank: 2
    max_error: null
    max_error_confidence: 0.9
    unfamiliar_rate: 0.05
    min_recall: null
    learning_rate: 0.001
    weight_decay: 0.01
    warmup: 0.1
    max_grad_norm: 1.0
data:
  class_path: uq_nlp.data.TextClassificationDataModule
  init_args:
    train_file: null
    val_file: /tmp/release_0_5/data/new.csv
    test_file: null
    ood_files: null
    text_column: null
    label_column: null
    id_column: null
    group_column: null
    encoding: utf-8
    val_size: null
    test_size: null
    ood_val_file: null
    dataset: null
    dataset_config: null
    dataset_splits: null
    label_names: null
    case_sensitive_labels: false
    split_version: null
    cheap_file: null
    cheap_column: null
    labels: null
    unlabelled_file: null
    tokenizer: null
    train_size: null
    subsample_seed: 0
    split_seed: 0
    calibration_size: 0.5
    batch_size: 32
    max_length: null
    num_workers: 0
    vocab_size: null
    ood_labels: null
    folds: 0
trainer:
  precision: 32-true
