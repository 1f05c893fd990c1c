seeds:
- 0
corpora:
  intents:
    data: TextClassificationDataModule
    overrides:
      data.train_file: data/intents_train.csv
      data.test_file: data/intents_test.csv
      data.ood_files:
        other: data/intents_out_of_scope.csv
      trainer.max_epochs: 2
      trainer.logger: false
      trainer.accelerator: cpu
      data.val_size: 0.4
      model.learning_rate: 0.02
      model.conformal_alpha: 0.2
    methods:
      lstm:
        model: LSTM
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
      variational_lstm:
        model: VariationalLSTM
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
      bayesian_lstm:
        model: BayesianLSTM
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
      st_tau_lstm:
        model: STTauLSTM
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
      lstm_ensemble:
        model: LSTMEnsemble
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
        model.num_members: 2
      transformer:
        model: Transformer
        model.backbone: /tmp/format_4/backbone
      variational_transformer:
        model: VariationalTransformer
        model.backbone: /tmp/format_4/backbone
      sngp_transformer:
        model: SNGPTransformer
        model.backbone: /tmp/format_4/backbone
        model.dense_size: 8
        model.num_random_features: 16
      ddu_transformer:
        model: DDUTransformer
        model.backbone: /tmp/format_4/backbone
        model.dense_size: 8
      transformer_ensemble:
        model: TransformerEnsemble
        model.backbone: /tmp/format_4/backbone
        model.num_members: 2
      laplace_transformer:
        model: LaplaceTransformer
        model.backbone: /tmp/format_4/backbone
      swag_transformer:
        model: SWAGTransformer
        model.backbone: /tmp/format_4/backbone
      frozen_transformer:
        model: FrozenTransformer
        model.backbone: /tmp/format_4/backbone
      few_shot_transformer:
        model: FewShotTransformer
        model.backbone: /tmp/format_4/backbone
  entities:
    data: TokenClassificationDataModule
    overrides:
      data.train_file: data/entities_train.conll
      data.test_file: data/entities_test.conll
      data.ood_files:
        other: data/entities_chat.conll
      trainer.max_epochs: 2
      trainer.logger: false
      trainer.accelerator: cpu
      data.val_size: 0.4
      model.learning_rate: 0.02
      model.conformal_alpha: 0.2
    methods:
      lstm:
        model: LSTM
        model.embedding_size: 4
        model.hidden_size: 4
        data.vocab_size: 80
