# The gate as a Kubernetes Job: see ../gpu-example.md. Fill in the image, then `kubectl create -f`.
# The volume `gate` holds the folders forkgate/, fork/ and results/.
apiVersion: batch/v1
kind: Job
metadata: {generateName: fork-gate-}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: gate
          image: registry.example.com/acme/vllm@sha256:DIGEST
          command: [/opt/forkgate/bin/python, -I, -m, fork, gate, --inside, --out, /results]
          workingDir: /overlay
          securityContext: {runAsUser: 0}
          resources: {limits: {nvidia.com/gpu: 1}}
          volumeMounts:
            - {name: gate, subPath: forkgate, mountPath: /opt/forkgate, readOnly: true}
            - {name: gate, subPath: fork, mountPath: /overlay, readOnly: true}
            - {name: gate, subPath: results, mountPath: /results}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: gate, persistentVolumeClaim: {claimName: gate}}
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - {name: shm, emptyDir: {medium: Memory}}
