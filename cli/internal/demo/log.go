package demo

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

// A Log is what the demo sends.
type Log struct {
	io.ReadCloser
	name string
	size int64 // 0 if it is not known
}

// Open returns the log in a file.
func Open(path string) (*Log, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory; name a log file", path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &Log{f, path, info.Size()}, nil
}

// Sample returns a made-up web server's access log.
func Sample() *Log {
	const lines = 20000
	r := rand.New(rand.NewPCG(1, 1))
	at := time.Now().Add(-lines * time.Second / 10)
	var log bytes.Buffer
	for range lines {
		at = at.Add(time.Second / 10)
		writeAccessLine(&log, r, at, "-")
	}
	return &Log{io.NopCloser(&log), "a made-up access log", int64(log.Len())}
}

func writeAccessLine(log *bytes.Buffer, r *rand.Rand, at time.Time, referrer string) {
	paths := []string{"/", "/", "/search", "/cart", "/api/orders", "/static/app.js"}
	statuses := []int{200, 200, 200, 200, 200, 200, 304, 302, 404, 500}
	fmt.Fprintf(log, "192.0.2.%d - - [%s] \"GET %s HTTP/1.1\" %d %d %q \"curl/8.%d\"\n", r.IntN(255),
		at.Format("02/Jan/2006:15:04:05 -0700"), paths[r.IntN(len(paths))], statuses[r.IntN(len(statuses))], r.IntN(50000), referrer, r.IntN(10))
}
