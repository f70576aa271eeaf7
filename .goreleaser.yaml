version: 2
project_name: skidway

builds:
  - &program
    id: skidway
    binary: skidway
    main: ./cmd/skidway
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/skidway/skidway/internal/version.Version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: skidway-broker
    binary: skidway-broker
    main: ./cmd/skidway-broker

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [LICENSE, README*, docs, topologies/*.toml]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The Skidway authors
    description: |
      Log transport over ZeroMQ, with a journal for every output
      Skidway moves logs from where they are written to where they are kept,
      over a topology described in one TOML file.
    license: Apache-2.0
    section: admin
    priority: optional
    dependencies: [passwd]
    recommends: [ca-certificates]
    contents:
      - src: packaging/skidway.service
        dst: /usr/lib/systemd/system/skidway.service
        file_info: &readable { mode: 0644 }
      - src: packaging/skidway.toml
        dst: /etc/skidway/skidway.toml
        type: config|noreplace
        file_info: *readable
      # The default data directory of that file, so that the service and every
      # command agree on it whatever the file holds.
      - src: /var/lib/skidway
        dst: /etc/skidway/skidway.data
        type: symlink
        file_info: { mode: 0777 }
      - src: docs/skidway.schema.json
        dst: /usr/share/skidway/skidway.schema.json
        file_info: *readable
      - src: topologies/*.toml
        dst: /usr/share/skidway/topologies/
        file_info: *readable
      - src: docs/*.md
        dst: /usr/share/doc/skidway/
        file_info: *readable
      - src: LICENSE
        dst: /usr/share/doc/skidway/copyright
        file_info: *readable
    scripts:
      postinstall: packaging/postinst
      preremove: packaging/prerm
      postremove: packaging/postrm

release:
  draft: true
