apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "seamask.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "seamask.selector" . | nindent 6 }}
