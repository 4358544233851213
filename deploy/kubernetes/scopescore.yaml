# Two replicas on one store. Set the image, and make two secrets first:
#   kubectl create secret tls scopescore-tls --cert=cert.pem --key=key.pem
#   kubectl create secret generic scopescore-database --from-literal=url=postgresql://USER:PASSWORD@HOST/NAME
# The volume must be writable by the user 10001; on NFS, fsGroup does not see to that.
# The replicas refuse to start until there is a token; first-token.yaml makes one.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scopescore-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 500Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scopescore
spec:
  replicas: 2
  # A new version may upgrade the store, which no old replica must still be using.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app: scopescore
  template:
    metadata:
      labels:
        app: scopescore
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would add variables that start with SCOPESCORE_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scopescore
          image: scopescore:0.1.0
          env:
            - name: SCOPESCORE_DATABASE
              valueFrom:
                secretKeyRef: {name: scopescore-database, key: url}
            - {name: SCOPESCORE_TLS_CERT, value: /etc/scopescore/tls/tls.crt}
            - {name: SCOPESCORE_TLS_KEY, value: /etc/scopescore/tls/tls.key}
            - {name: SCOPESCORE_PROMETHEUS, value: "0.0.0.0:9090"}
            - {name: SCOPESCORE_WORKERS, value: "2"}
            - {name: SCOPESCORE_MAX_MEMORY_MIB, value: "4096"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          lifecycle:
            # New calls still arrive for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            initialDelaySeconds: 60
            timeoutSeconds: 10
          resources:
            requests: {cpu: "2", memory: 8Gi}
            # Passing it can kill the whole pod. This holds twice WORKERS jobs at MAX_MEMORY_MIB, and two more.
            limits: {memory: 24Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/scopescore}
            - {name: kernels, mountPath: /var/cache/scopescore}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/scopescore/tls, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: scopescore-data}
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: scopescore-tls}
---
# On a public cloud, add its annotation for an internal load balancer.
apiVersion: v1
kind: Service
metadata:
  name: scopescore
spec:
  # Microscopes are outside the cluster. Local keeps their addresses, which the affinity below goes by.
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app: scopescore
  # A live session can be resumed only on the replica that holds it.
  sessionAffinity: ClientIP
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
