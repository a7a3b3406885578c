apiVersion: v1
kind: Service
metadata:
  {{- include "seamask.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "seamask.selector" . | nindent 4 }}
  ports:
    {{- if not .Values.tls.secretName }}
    - {name: http, port: 8000, targetPort: http}
    {{- end }}
    - {name: grpc, port: 8001, targetPort: grpc}
---
# Its name resolves to every ready pod, so that the SDK spreads single requests and not whole connections.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "seamask.name" . }}-headless
  labels:
    {{- include "seamask.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector:
    {{- include "seamask.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
