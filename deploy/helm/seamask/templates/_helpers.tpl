{{/* Short enough to take the suffix of the headless service. */}}
{{- define "seamask.name" -}}
{{- $name := contains "seamask" .Release.Name | ternary .Release.Name (printf "%s-seamask" .Release.Name) }}
{{- $name | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "seamask.selector" -}}
app.kubernetes.io/name: seamask
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "seamask.labels" -}}
{{ include "seamask.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "seamask.metadata" -}}
name: {{ include "seamask.name" . }}
labels:
  {{- include "seamask.labels" . | nindent 2 }}
{{- end }}

{{/* With TLS there is no HTTP port. The metrics port also opens only once the models are warm. */}}
{{- define "seamask.probe" -}}
httpGet:
  {{- if .Values.tls.secretName }}
  port: metrics
  path: /metrics
  {{- else }}
  port: http
  path: /v2/health/ready
  {{- end }}
timeoutSeconds: 5
{{- end }}
