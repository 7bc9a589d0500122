apiVersion: agentstration.io/v1
kind: Pack
metadata: {publisher: example, name: cases, version: 1.0.0, displayName: Contract cases}
definition:
  resources: [review.yaml]
  bindings: [{name: model, targetKind: modelProfile}]
