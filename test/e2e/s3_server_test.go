package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

const s3Key, s3Secret = "skidway-test", "not-a-real-secret"

// A seaweed is a real SeaweedFS on loopback, with the bucket "logs". Its S3 port
// checks signatures.
type seaweed struct{ s3, filer string }

func startSeaweed(t *testing.T) *seaweed {
	testkit.Need(t, "install conda-forge's seaweedfs, and put it on PATH", "weed", "version")
	testkit.Need(t, "install conda-forge's duckdb-cli, and put it on PATH", "duckdb", "-version")
	dir, ports := t.TempDir(), map[string]string{}
	identities := testkit.WriteFile(t, filepath.Join(dir, "s3.json"),
		fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Read","Write","List"]}]}`, s3Key, s3Secret))
	args := []string{"server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0",
		"-s3.config=" + identities, "-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + filepath.Join(dir, "f"), "-s3.localSocket=" + filepath.Join(dir, "s")}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{part + ".port", part + ".port.grpc"} {
			_, ports[flag], _ = net.SplitHostPort(testkit.FreeAddress(t))
			args = append(args, "-"+flag+"="+ports[flag])
		}
	}
	cmd := exec.Command("weed", args...)
	cmd.Dir = dir
	server := testkit.StartCmd(t, cmd)
	w := &seaweed{"127.0.0.1:" + ports["s3.port"], "http://127.0.0.1:" + ports["filer.port"] + "/buckets/logs/"}
	for _, step := range [][2]string{{http.MethodPost, w.filer}, {http.MethodGet, "http://" + w.s3 + "/status"}} {
		testkit.Eventually(t, "SeaweedFS to start", func() bool {
			time.Sleep(100 * time.Millisecond)
			_, err := fetchFromSeaweed(step[0], step[1])
			return err == nil || server.HasExited()
		})
	}
	if server.HasExited() {
		t.Fatal("SeaweedFS ended")
	}
	return w
}

func fetchFromSeaweed(method, url string) ([]byte, error) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// s3Keys returns the keys of an s3 output that sends to this address.
func s3Keys(address string) string {
	return fmt.Sprintf("type = 's3'\nbucket = 'logs'\nendpoint = 'http://%s'\naccess_key_id = %q\nsecret_access_key = %q\n", address, s3Key, s3Secret)
}

// download copies the objects under a prefix into dir, by way of the filer, so that no
// code of Skidway's has a say in what is found.
func (w *seaweed) download(t *testing.T, prefix, dir string) {
	text, err := fetchFromSeaweed(http.MethodGet, w.filer+(&url.URL{Path: prefix}).EscapedPath()+"/?limit=100000")
	testkit.Must(t, err)
	var listing struct {
		Entries []struct {
			FullPath string
			Mode     fs.FileMode
		}
	}
	testkit.Must(t, json.Unmarshal(text, &listing))
	for _, entry := range listing.Entries {
		key := strings.TrimPrefix(entry.FullPath, "/buckets/logs/")
		if entry.Mode.IsDir() {
			w.download(t, key, dir)
			continue
		}
		object, err := fetchFromSeaweed(http.MethodGet, w.filer+(&url.URL{Path: key}).EscapedPath())
		testkit.Must(t, err)
		// DuckDB would take a question mark for the start of a query, and miss the extension.
		testkit.WriteFile(t, filepath.Join(dir, strings.ReplaceAll(key, "?", "_")), string(object))
	}
}

// query has DuckDB select from the objects under a prefix, and returns CSV.
func (w *seaweed) query(t *testing.T, prefix, columns string) string {
	dir := t.TempDir()
	w.download(t, prefix, dir)
	answer, err := exec.Command("duckdb", "-csv", "-noheader", "-c", fmt.Sprintf(
		"SET autoinstall_known_extensions = false; LOAD parquet; SELECT %s FROM read_ndjson('%s/**/*.jsonl.*', filename = true, hive_partitioning = false)", columns, dir)).CombinedOutput()
	if err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, answer)
	}
	return strings.TrimSpace(string(answer))
}
