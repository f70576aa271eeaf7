package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skidway/skidway/internal/testkit"
)

func TestGettingStartedWorksAsWritten(t *testing.T) {
	page, err := os.ReadFile(testkit.Root("docs", "getting-started.md"))
	testkit.Must(t, err)
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)[1:] { // the first installs
		script += block[1]
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(skidway)+":"+os.Getenv("PATH"))
	p := testkit.StartCmd(t, cmd)
	o := outcome{p.Wait(t), p.Stdout.String(), p.Stderr.String()}.want(t, 0, "1 passed, 0 failed")
	if strings.Contains(o.stdout, "hunter2") || strings.Contains(o.stdout, "cache warmed") || strings.Count(o.stdout, "login failed") != 3 {
		t.Errorf("stdout:\n%s", o.stdout)
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, err := filepath.Glob(testkit.Root("docs", "*.md"))
	testkit.Must(t, err)
	code, link := regexp.MustCompile("(?s)```.*?```|`[^`]*`"), regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for _, page := range append(pages, testkit.Root("README.md")) {
		text, err := os.ReadFile(page)
		testkit.Must(t, err)
		for _, match := range link.FindAllSubmatch(code.ReplaceAll(text, nil), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(match[1]))); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			}
		}
	}
}
