package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

const nobody = 65534

// An openSearch is a real single-node server on loopback.
type openSearch struct {
	*member
	t   *testing.T
	url string
}

// findOpenSearch returns the installation's directory, and that of its Java.
func findOpenSearch(t *testing.T) (install, java string) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("SKIDWAY_OPENSEARCH"), "opensearch"))
	if err != nil {
		testkit.Missing(t, "install conda-forge's opensearch, and put it on PATH or name it in SKIDWAY_OPENSEARCH")
	}
	script, err := filepath.EvalSymlinks(program)
	testkit.Must(t, err)
	install = filepath.Join(script, "..", "..")
	for _, java := range []string{filepath.Join(install, "jdk"), filepath.Join(install, "..", "..", "lib", "jvm")} {
		if _, err := os.Stat(filepath.Join(java, "bin", "java")); err == nil {
			return install, java
		}
	}
	return install, os.Getenv("JAVA_HOME")
}

// openSearchHome makes a home with no plugin, and only the modules for HTTP and
// ingest, so that nothing asks for a password or reaches out to the network.
func openSearchHome(t *testing.T, install, port string) string {
	home, err := os.MkdirTemp("", "skidway-opensearch") // only its owner can enter a t.TempDir
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	for _, dir := range []string{"bin", "lib", "agent"} {
		testkit.Must(t, os.Symlink(filepath.Join(install, dir), filepath.Join(home, dir)))
	}
	for _, dir := range []string{"plugins", "tmp"} {
		testkit.Must(t, os.Mkdir(filepath.Join(home, dir), 0o700))
	}
	for _, module := range []string{"transport-netty4", "ingest-common", "lang-painless"} {
		testkit.Must(t, os.CopyFS(filepath.Join(home, "modules", module), os.DirFS(filepath.Join(install, "modules", module))))
	}
	_, transportPort, _ := net.SplitHostPort(testkit.FreeAddress(t))
	for name, text := range map[string]string{
		"opensearch.yml": "discovery.type: single-node\nnetwork.host: 127.0.0.1\nhttp.port: " + port + "\ntransport.port: " + transportPort +
			"\nhttp.max_content_length: 900kb\ncluster.routing.allocation.disk.threshold_enabled: false\n",
		"jvm.options":       "-Xms512m\n-Xmx512m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n-XX:-UsePerfData\n-javaagent:agent/opensearch-agent.jar\n-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}\n",
		"log4j2.properties": "appender.c.type=Console\nappender.c.name=c\nappender.c.target=SYSTEM_ERR\nrootLogger.level=warn\nrootLogger.appenderRef.c.ref=c\n",
	} {
		testkit.WriteFile(t, filepath.Join(home, "config", name), text)
	}
	return home
}

func startOpenSearch(t *testing.T) *openSearch {
	install, java := findOpenSearch(t)
	address := testkit.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	home := openSearchHome(t, install, port)
	var user *syscall.Credential
	if os.Getuid() == 0 { // it refuses to run as root
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		testkit.Must(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	}
	o := &openSearch{t: t, url: "http://" + address, member: newMember(func() *testkit.Process {
		cmd := exec.Command(filepath.Join(home, "bin", "opensearch")) // becomes the JVM, so a kill reaches that
		cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: user}
		cmd.Env = []string{"PATH=/usr/bin:/bin", "OPENSEARCH_HOME=" + home, "OPENSEARCH_TMPDIR=" + filepath.Join(home, "tmp"), "OPENSEARCH_JAVA_HOME=" + java}
		return testkit.StartCmd(t, cmd)
	})}
	o.awaitReady()
	return o
}

// awaitReady is more patient than other waits: a start costs seconds of CPU.
func (o *openSearch) awaitReady() {
	for deadline := time.Now().Add(4 * testkit.Patience); ; time.Sleep(100 * time.Millisecond) {
		_, err := o.try(http.MethodGet, "/_cluster/health?wait_for_status=yellow&timeout=1s", "")
		if err == nil {
			return
		}
		if o.HasExited() || time.Now().After(deadline) {
			o.t.Fatalf("OpenSearch did not start: %v", err)
		}
	}
}

func (o *openSearch) try(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(o.t.Context(), method, o.url+path, strings.NewReader(body))
	testkit.Must(o.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: testkit.Patience}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s %s", method, path, response.Status, reply)
	}
	return reply, err
}

// call takes a method and a path, and returns the reply.
func (o *openSearch) call(request, body string) string {
	o.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	reply, err := o.try(method, path, body)
	testkit.Must(o.t, err)
	return string(reply)
}

// count returns how many documents an index has, or 0 if it cannot say.
func (o *openSearch) count(index string) int {
	var result struct{ Count int }
	if _, err := o.try(http.MethodPost, "/"+index+"/_refresh", ""); err == nil {
		reply, _ := o.try(http.MethodGet, "/"+index+"/_count", "")
		_ = json.Unmarshal(reply, &result)
	}
	return result.Count
}
