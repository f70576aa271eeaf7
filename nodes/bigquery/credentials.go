package bigquery

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
)

const insertScope = "https://www.googleapis.com/auth/bigquery.insertdata"

// logIn returns a source of tokens, or nil if none are to be sent. It runs for
// each connection, so a replaced key is picked up once the old one fails.
func (o *options) logIn() (*auth.Credentials, error) {
	// The library's own log can quote tokens, so it is discarded.
	detect := &credentials.DetectOptions{Scopes: []string{insertScope}, Logger: slog.New(slog.DiscardHandler)}
	if o.Proxy != nil {
		detect.Client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(o.ProxyURL()), DisableKeepAlives: true}}
	}
	switch {
	case o.Credentials != "":
		text, err := os.ReadFile(string(o.Credentials))
		if err != nil {
			return nil, err
		}
		text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		var file struct{ Type credentials.CredType }
		if json.Unmarshal(text, &file) != nil || file.Type == "" {
			return nil, errors.New(string(o.Credentials) + " is not a Google credentials file in JSON")
		}
		return credentials.NewCredentialsFromJSON(file.Type, text, detect)
	case o.Endpoint != nil:
		return nil, nil
	}
	return credentials.DetectDefault(detect)
}
