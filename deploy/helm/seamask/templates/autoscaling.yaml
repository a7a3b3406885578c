{{- if .Values.autoscaling.enabled }}
{{- if not .Values.serviceMonitor.enabled }}
{{- fail "autoscaling needs serviceMonitor.enabled, which collects the queue time" }}
{{- end }}
{{- $own := printf "namespace=%q, service=\"%s-headless\"" .Release.Namespace (include "seamask.name" .) }}
# The steps' queue time for each frame. The ensemble's own is always near zero.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "seamask.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: seamask
      rules:
        - record: seamask_queue_milliseconds
          expr: >-
            sum by (namespace, pod) (rate(nv_inference_queue_duration_us{ {{ $own }}, model=~".+_(preprocess|backbone_heads|postprocess)"}[1m]))
            / clamp_min(sum by (namespace, pod) (rate(nv_inference_request_success{ {{ $own }}, model=~".+_preprocess"}[1m])), 0.001)
            / 1000
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "seamask.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "seamask.name" . }}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: {name: seamask_queue_milliseconds}
        target: {type: AverageValue, averageValue: {{ .Values.autoscaling.queueMilliseconds | quote }}}
  behavior: # queue time is far from proportional to load, so move one pod at a time
    scaleUp:
      stabilizationWindowSeconds: 60
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
{{- end }}
