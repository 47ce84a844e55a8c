# Two replicas that resize the images of the Service "origin". Change the marked lines.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coldgate
data:
  nginx.conf: |
    load_module modules/ngx_http_coldgate_module.so;

    # "auto" would count the node's cores. coldgate's own slots, threads and memory follow the pod's limits.
    worker_processes 2;
    pid /var/cache/nginx/nginx.pid;
    error_log stderr notice;

    events {
        worker_connections 4096;
    }

    http {
        access_log /dev/stdout;
        proxy_cache_path /var/cache/nginx/images levels=1:2 keys_zone=images:20m max_size=8g inactive=30d use_temp_path=off;
        limit_cold_zone zone=cold:1m;

        server {
            listen 8080;

            location /img/ {
                proxy_pass http://origin/;  # change
                proxy_cache images;
                proxy_cache_lock on;
                limit_cold zone=cold;
                image_transform on;
                cold_grace 1d;
            }

            # A full gate is no reason to restart a pod or to take it out: it still serves every hit.
            location = /health {
                access_log off;
                cold_health;
            }

            # Loopback only: for "kubectl port-forward", or a scraper in the pod. To scrape from elsewhere, allow its address.
            location = /status {
                allow 127.0.0.1;
                deny all;
                access_log off;
                cold_status;
            }

            location = /metrics {
                allow 127.0.0.1;
                deny all;
                access_log off;
                cold_metrics;
            }

            location / {
                return 404;
            }
        }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coldgate
spec:
  replicas: 2
  selector:
    matchLabels:
      app: coldgate
  template:
    metadata:
      labels:
        app: coldgate
    spec:
      automountServiceAccountToken: false
      # The pause below, a wait in the queue and a whole transform fit in this.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 101 # the image's user "nginx"
        runAsGroup: 101
        fsGroup: 101
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nginx
          image: registry.example/coldgate:0.1.0 # change
          ports:
            - name: http
              containerPort: 8080
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              cpu: "2"
              memory: 2Gi
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests keep arriving until the Service has dropped the pod.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/nginx/nginx.conf
              subPath: nginx.conf
            - name: cache
              mountPath: /var/cache/nginx
      volumes:
        - name: config
          configMap:
            name: coldgate
        - name: cache
          emptyDir:
            sizeLimit: 10Gi # above max_size, which nginx may pass for a while
---
apiVersion: v1
kind: Service
metadata:
  name: coldgate
spec:
  selector:
    app: coldgate
  ports:
    - name: http
      port: 80
      targetPort: http
