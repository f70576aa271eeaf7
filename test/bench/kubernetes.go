package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// kubernetesTrial describes a container's lines as those of one pod in a hundred.
// The API server is a stand-in that lists them, and lasts as long as the benchmark.
func kubernetesTrial(line func(int) string) trial {
	var pods []string
	for i := range 100 {
		pods = append(pods, fmt.Sprintf(`{"metadata":{"namespace":"shop","name":"cart-7d9c5b6f4-%d","uid":"6f1c2a9e-3b7d-4e58-9a10-%012[1]d",
			"labels":{"app.kubernetes.io/name":"cart","app.kubernetes.io/version":"1.4.2","pod-template-hash":"7d9c5b6f4","team":"checkout"},
			"ownerReferences":[{"kind":"ReplicaSet","name":"cart-7d9c5b6f4","controller":true}]},
			"spec":{"nodeName":"node-1","containers":[{"name":"app","image":"registry.example.com/cart:1.4.2"}]}}`, i))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"metadata":{"resourceVersion":"1"},"items":[%s]}`, strings.Join(pods, ","))
	}))
	return trial{
		name: "rule kubernetes",
		line: func(i int) string { return "2026-03-04T09:10:11.25Z stdout F " + line(i) },
		input: `parser = 'container'
			fields = { namespace = 'shop', pod = 'cart-7d9c5b6f4-7', container = 'app', '@source' = 'file://node-1/var/log/pods/shop_cart-7d9c5b6f4-7_6f1c2a9e-3b7d-4e58-9a10-000000000007/app/0.log' }`,
		// An event that was not described is dropped, which fails the trial.
		rule: fmt.Sprintf("type = 'kubernetes', node = 'node-1', address = %q }, { type = 'filter', condition = 'tags:_rule_failure'", server.URL),
	}
}
