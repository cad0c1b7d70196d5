version: 1
replicas:
    - 127.0.0.1:8032
    - '[::1]:8032'
ca: |
    $CA
cert: |
    $CERT
key: |
    $KEY
