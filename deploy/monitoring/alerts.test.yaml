# promtool test rules deploy/monitoring/alerts.test.yaml
# In each test the job nearkin-ill shows a fault, and nearkin-well comes close but must stay silent.
rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: servers
    interval: 1m
    input_series:
      - {series: 'up{job="nearkin-ill", instance="a"}', values: 0x30}
      - {series: 'up{job="nearkin-well", instance="b"}', values: 1x27 0x2}
      - {series: 'up{job="another", instance="c"}', values: 0x30}
      - {series: 'grpc_server_call_duration_seconds_count{job="nearkin-ill", grpc_method="nearkin.v1.S/M", grpc_status="OK"}', values: 0+90x30}
      - {series: 'grpc_server_call_duration_seconds_count{job="nearkin-ill", grpc_method="nearkin.v1.S/M", grpc_status="RESOURCE_EXHAUSTED"}', values: 0+10x30}
      - {series: 'grpc_server_call_duration_seconds_count{job="nearkin-well", grpc_method="nearkin.v1.S/M", grpc_status="INVALID_ARGUMENT"}', values: 0+10x30}
      - {series: 'grpc_server_call_duration_seconds_count{job="another", grpc_method="other.S/M", grpc_status="INTERNAL"}', values: 0+10x30}
      - {series: 'nearkin_store_reachable{job="nearkin-ill", instance="a"}', values: 0x30}
      - {series: 'nearkin_store_reachable{job="nearkin-well", instance="b"}', values: 1x29 0}
      - {series: 'nearkin_model_refusals_total{job="nearkin-ill", instance="a"}', values: 0x20 1x9}
      - {series: 'nearkin_model_refusals_total{job="nearkin-well", instance="b"}', values: 1x30}
      - {series: 'nearkin_model_version{job="nearkin-ill", instance="a"}', values: 1x30}
      - {series: 'nearkin_model_version{job="nearkin-ill", instance="b"}', values: 2x30}
      - {series: 'nearkin_model_version{job="nearkin-well", instance="a"}', values: 1x30}
      - {series: 'nearkin_model_version{job="nearkin-well", instance="b"}', values: 1x24 2x5}
      - {series: 'nearkin_certificate_expiry_timestamp_seconds{job="nearkin-ill", instance="a"}', values: 261000x30}
      - {series: 'nearkin_certificate_expiry_timestamp_seconds{job="nearkin-well", instance="b"}', values: 700000x30}
    alert_rule_test:
      - alertname: NearkinDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, instance: a, severity: critical}
            exp_annotations: {summary: a cannot be scraped.}
      - alertname: NearkinCallsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, severity: critical}
            exp_annotations: {summary: 10% of the calls fail or are shed.}
      - alertname: NearkinStoreUnreachable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, instance: a, severity: critical}
            exp_annotations: {summary: "a has lost its store, and takes no writes."}
      - alertname: NearkinModelRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, instance: a, severity: warning}
            exp_annotations: {summary: a could not load a version; its log says why.}
      - alertname: NearkinVersionsDiffer
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, severity: warning}
            exp_annotations: {summary: "Some replicas serve v2, and others an older version."}
      - alertname: NearkinCertificateExpiring
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: nearkin-ill, instance: a, severity: warning}
            exp_annotations: {summary: The certificate of a has 3.0 days left.}

  - name: a classifier whose rows change after four hours
    interval: 5m
    input_series:
      - {series: 'nearkin_classifier_drift{job="nearkin-ill", feature="age"}', values: 0.05x48 0.4x30}
      - {series: 'nearkin_classifier_drift_limit{job="nearkin-ill", feature="age"}', values: 0.1x79}
      - {series: 'nearkin_classifier_drift{job="nearkin-well", feature="age"}', values: 0.2x79}
      - {series: 'nearkin_classifier_drift_limit{job="nearkin-well", feature="age"}', values: 0.3x79}
      - {series: 'nearkin_classifier_answers_total{job="nearkin-ill", label="yes"}', values: 0+50x48 2490+90x30}
      - {series: 'nearkin_classifier_answers_total{job="nearkin-ill", label="no"}', values: 0+50x48 2410+10x30}
      - {series: 'nearkin_classifier_training_share{job="nearkin-ill", label="yes"}', values: 0.5x79}
      - {series: 'nearkin_classifier_outliers_total{job="nearkin-ill"}', values: 0+1x48 78+30x30}
      - {series: 'nearkin_classifier_unsure_total{job="nearkin-ill"}', values: 0+10x48 530+50x30}
      # Always unsure, and with few outliers
      - {series: 'nearkin_classifier_answers_total{job="nearkin-well", label="yes"}', values: 0+100x79}
      - {series: 'nearkin_classifier_training_share{job="nearkin-well", label="yes"}', values: 0.9x79}
      - {series: 'nearkin_classifier_outliers_total{job="nearkin-well"}', values: 0+5x79}
      - {series: 'nearkin_classifier_unsure_total{job="nearkin-well"}', values: 0+50x79}
      # Too few rows to tell
      - {series: 'nearkin_classifier_answers_total{job="nearkin-quiet", label="yes"}', values: 0+2x79}
      - {series: 'nearkin_classifier_training_share{job="nearkin-quiet", label="yes"}', values: 0.5x79}
      - {series: 'nearkin_classifier_outliers_total{job="nearkin-quiet"}', values: 0+2x79}
    alert_rule_test:
      - {alertname: NearkinFeatureDrifted, eval_time: 4h20m}
      - alertname: NearkinFeatureDrifted
        eval_time: 5h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, feature: age, severity: warning}
            exp_annotations: {summary: age has moved by 0.40 from training.}
      - alertname: NearkinManyOutliers
        eval_time: 5h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, severity: warning}
            exp_annotations: {summary: 30% of the last hour's rows are outliers.}
      - alertname: NearkinMoreUnsure
        eval_time: 5h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, severity: warning}
            exp_annotations: {summary: Unsure answers have risen to 50%.}
      - alertname: NearkinLabelShareMoved
        eval_time: 6h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, label: "yes", severity: warning}
            exp_annotations: {summary: The share of yes is 40% off that in training.}

  - name: a recommender whose user ids stop matching after twelve hours
    interval: 5m
    input_series:
      - {series: 'nearkin_recommender_lists_total{job="nearkin-ill", placement="home"}', values: 0+100x216}
      - {series: 'nearkin_recommender_fallbacks_total{job="nearkin-ill", placement="home"}', values: 0+10x144 1530+90x71}
      - {series: 'nearkin_recommender_unknown_users_total{job="nearkin-ill", placement="home"}', values: 0+5x144 800+80x71}
      - {series: 'nearkin_recommender_credited_events_total{job="nearkin-ill", placement="home", event="click"}', values: 0+10x144 1440x71}
      # Too few to tell
      - {series: 'nearkin_recommender_credited_events_total{job="nearkin-ill", placement="home", event="purchase"}', values: 0+0.1x144 14.4x71}
      # Many visitors, and night falls
      - {series: 'nearkin_recommender_lists_total{job="nearkin-well", placement="home"}', values: 0+100x144 14430+30x71}
      - {series: 'nearkin_recommender_fallbacks_total{job="nearkin-well", placement="home"}', values: 0+80x144 11544+24x71}
      - {series: 'nearkin_recommender_unknown_users_total{job="nearkin-well", placement="home"}', values: 0+50x144 7215+15x71}
      - {series: 'nearkin_recommender_credited_events_total{job="nearkin-well", placement="home", event="click"}', values: 0+10x144 1443+3x71}
    alert_rule_test:
      - alertname: NearkinMoreFallbacks
        eval_time: 13h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, placement: home, severity: warning}
            exp_annotations: {summary: Fallbacks have risen to 90% of the home lists.}
      - alertname: NearkinMoreUnknownUsers
        eval_time: 13h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, severity: warning}
            exp_annotations: {summary: Unknown users have risen to 80% of the lists.}
      - alertname: NearkinRateHalved
        eval_time: 18h
        exp_alerts:
          - exp_labels: {job: nearkin-ill, placement: home, event: click, severity: warning}
            exp_annotations: {summary: The click rate of home lists is 0% of the usual.}
