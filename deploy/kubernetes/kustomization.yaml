# The Secret "nearkin" is not among these files; docs/scaling.md says how to make it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nearkin

resources:
  - namespace.yaml
  - storage.yaml
  - postgres.yaml
  - classifier.yaml
  - recommender.yaml
  - training.yaml
  - gateway.yaml

images:
  - name: nearkin
    newName: registry.example.com/nearkin  # where you pushed the image
    newTag: 0.1.0

configMapGenerator:
  - name: nearkin
    literals:
      # Names, or paths on the shared volume, as in /shared/ratings.csv.
      - NEARKIN_TABLE=iris
      - NEARKIN_RATINGS=movielens
      - NEARKIN_STORE=postgresql://nearkin@postgres/nearkin
      - NEARKIN_CLASSIFIER_STORE=postgresql://nearkin@postgres/examples
      - NEARKIN_HOME=/tmp/nearkin
      - NEARKIN_LOG_FORMAT=json
      - NEARKIN_METRICS=0.0.0.0:9090

patches:
  - path: confined.yaml
    target: {kind: Deployment}
