apiVersion: v2
name: seamask
description: Outlines floating algae and ships in camera frames, served by NVIDIA Triton
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
