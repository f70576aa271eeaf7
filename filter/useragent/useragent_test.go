package useragent_test

import (
	"os"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/useragent"
	"github.com/ua-parser/uap-go/uaparser"
)

func TestParseAgreesWithTheLibrary(t *testing.T) {
	headers := map[string]bool{
		"curl/8.5.0": true, "": true, "Googlebot/2.1 (+http://www.google.com/bot.html)": true,
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1": true,
		"Mozilla/5.0 (Linux; Android 14; SM-S918B) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Mobile Safari/537.36":                  true,
	}
	log, _ := os.ReadFile(testkit.Root("..", "shared", "samples", "apache_combined.log")) // more, where it is there
	for line := range strings.Lines(string(log)) {
		if parts := strings.Split(line, `"`); len(parts) == 7 {
			headers[parts[5]] = true
		}
	}
	library, err := uaparser.New()
	testkit.Must(t, err)
	for header := range headers {
		got, want := useragent.Parse(header), library.Parse(header)
		if got.Browser.Name != want.UserAgent.Family || got.Browser.Parts[0] != want.UserAgent.Major || got.Browser.Parts[1] != want.UserAgent.Minor ||
			got.System.Name != want.Os.Family || got.System.Parts[0] != want.Os.Major || got.Device != want.Device.Family {
			t.Errorf("%s\n gives %v, and not %v, %v, %v", header, got, want.UserAgent, want.Os, want.Device)
		}
	}
}
