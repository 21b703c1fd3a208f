# Prometheus alert rules; docs/monitoring.md explains them. A job is the replicas of one model.
# Test a change with: promtool test rules deploy/monitoring/alerts.test.yaml
groups:
  - name: nearkin-servers
    rules:
      - alert: NearkinDown
        expr: up{job=~".*nearkin.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: NearkinCallsFailing
        expr: |
          sum by (job) (rate(grpc_server_call_duration_seconds_count{
            grpc_method=~"(nearkin|inference)\\..*",
            grpc_status=~"INTERNAL|UNKNOWN|UNAVAILABLE|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED"}[5m]))
          / sum by (job) (rate(grpc_server_call_duration_seconds_count[5m]))
          > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls fail or are shed."

      - alert: NearkinStoreUnreachable
        expr: nearkin_store_reachable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost its store, and takes no writes."

      - alert: NearkinModelRefused
        expr: increase(nearkin_model_refusals_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load a version; its log says why."

      - alert: NearkinVersionsDiffer
        expr: max by (job) (nearkin_model_version) != min by (job) (nearkin_model_version)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some replicas serve v{{ $value }}, and others an older version."

      - alert: NearkinCertificateExpiring
        expr: (nearkin_certificate_expiry_timestamp_seconds - time()) / 86400 < 7
        labels: {severity: warning}
        annotations:
          summary: 'The certificate of {{ $labels.instance }} has {{ printf "%.1f" $value }} days left.'

  - name: nearkin-classifier
    rules:
      - alert: NearkinFeatureDrifted
        expr: max by (job, feature) (nearkin_classifier_drift > nearkin_classifier_drift_limit)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.feature }} has moved by {{ printf "%.2f" $value }} from training.'

      # About 1% of ordinary rows are outliers.
      - alert: NearkinManyOutliers
        expr: |
          sum by (job) (increase(nearkin_classifier_outliers_total[1h]))
          / (sum by (job) (increase(nearkin_classifier_answers_total[1h])) > 200)
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's rows are outliers."

      - alert: NearkinMoreUnsure
        expr: |
          sum by (job) (increase(nearkin_classifier_unsure_total[1h]))
          / (sum by (job) (increase(nearkin_classifier_answers_total[1h])) > 200)
          > 0.15
          + sum by (job) (increase(nearkin_classifier_unsure_total[1d] offset 1h))
          / (sum by (job) (increase(nearkin_classifier_answers_total[1d] offset 1h)) > 200)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Unsure answers have risen to {{ $value | humanizePercentage }}."

      - alert: NearkinLabelShareMoved
        expr: |
          abs(
            sum by (job, label) (increase(nearkin_classifier_answers_total[1h]))
            / on (job) group_left () (sum by (job) (increase(nearkin_classifier_answers_total[1h])) > 200)
            - max by (job, label) (nearkin_classifier_training_share)
          ) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The share of {{ $labels.label }} is {{ $value | humanizePercentage }} off that in training."

  - name: nearkin-recommender
    rules:
      - alert: NearkinMoreFallbacks
        expr: |
          sum by (job, placement) (increase(nearkin_recommender_fallbacks_total[1h]))
          / (sum by (job, placement) (increase(nearkin_recommender_lists_total[1h])) > 200)
          > 0.2
          + sum by (job, placement) (increase(nearkin_recommender_fallbacks_total[1d] offset 1h))
          / (sum by (job, placement) (increase(nearkin_recommender_lists_total[1d] offset 1h)) > 200)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Fallbacks have risen to {{ $value | humanizePercentage }} of the {{ $labels.placement }} lists."

      - alert: NearkinMoreUnknownUsers
        expr: |
          sum by (job) (increase(nearkin_recommender_unknown_users_total[1h]))
          / (sum by (job) (increase(nearkin_recommender_lists_total[1h])) > 200)
          > 0.2
          + sum by (job) (increase(nearkin_recommender_unknown_users_total[1d] offset 1h))
          / (sum by (job) (increase(nearkin_recommender_lists_total[1d] offset 1h)) > 200)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Unknown users have risen to {{ $value | humanizePercentage }} of the lists."

      # Events in 6 hours, over those that the week's rate would have given: at least 50 of them.
      - alert: NearkinRateHalved
        expr: |
          sum by (job, placement, event) (increase(nearkin_recommender_credited_events_total[6h]))
          / (
            sum by (job, placement, event) (increase(nearkin_recommender_credited_events_total[7d] offset 6h))
            / on (job, placement) group_left ()
            (sum by (job, placement) (increase(nearkin_recommender_lists_total[7d] offset 6h)) > 0)
            * on (job, placement) group_left ()
            sum by (job, placement) (increase(nearkin_recommender_lists_total[6h]))
            > 50
          ) < 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.event }} rate of {{ $labels.placement }} lists is {{ $value | humanizePercentage }} of the usual."
