apiVersion: v1
kind: ConfigMap
metadata:
  name: topology
data:
  skidway.toml: |
    metrics = "*:9598"

    [inputs.pods]
    type = "file"
    paths = "/var/log/pods/*/*/*.log"
    # Skidway's own namespace: what an indexer printed there would come round again.
    exclude = "/var/log/pods/${OWN_NAMESPACE}_*/**"
    parser = ["container", "json"]
    fields = { node = "${NODE_NAME}" }

    [[pipelines.describe.rules]]
    type = "kubernetes"
    node = "${NODE_NAME}"
    annotations = [] # only those listed are added, since some hold secrets

    [[pipelines.scrub.rules]]
    type = "redact"
    fields = ["password", "api_key", "authorization"]
    detect = ["jwt", "bearer", "url_password"]

    [outputs.to_brokers]
    type = "zeromq"
    address = ["tcp://broker-a:5555", "tcp://broker-b:5555"]
    journal = { max_size = "1GiB" }

    [brokers.hub]
    frontend = "tcp://*:5555"
    backend = "tcp://*:5556"

    [inputs.from_brokers]
    type = "zeromq"
    mode = "client"
    address = ["tcp://broker-a:5556", "tcp://broker-b:5556"]

    # Put your store here. Nothing deletes these files from the indexer's volume.
    [outputs.archive]
    type = "file"
    path = "/var/lib/skidway/archive/{namespace}/{@timestamp:%Y-%m-%d}.jsonl.gz"
    id_field = "id"

    [routes]
    ship.path = "pods => describe => scrub => to_brokers"
    index.path = "from_brokers => archive"

    [nodes]
    collector.routes = "ship"
    broker.brokers = "hub"
    indexer.routes = "index"
