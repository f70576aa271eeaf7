package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/nodes/config"
)

func curveFiles(dir, name string) keyFiles {
	return keyFiles{filepath.Join(dir, name+".curve.pub"), filepath.Join(dir, name+".curve.key")}
}

// makeCurveKeys writes a key pair for each name, once it has checked them all.
func makeCurveKeys(dir string, names []string) error {
	if len(names) == 0 {
		return badCall{errors.New("give a NAME for each key pair, as in `skidway keygen --curve hub collector`")}
	}
	for i, name := range names {
		if !config.ValidName.MatchString(name) || isTopology(name) {
			return badCall{fmt.Errorf("--curve takes names of letters, digits, `_`, `-` and `.`, and no file or hosts; %q is not one", name)}
		}
		if slices.Contains(names[:i], name) {
			return badCall{fmt.Errorf("the name `%s` is taken; give each key pair its own", name)}
		}
		if path := curveFiles(dir, name).existing(); path != "" {
			return alreadyExists(path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		pair := curve.NewPair()
		if err := curveFiles(dir, name).write([]byte(pair.Public+"\n"), []byte(pair.Secret+"\n"), "the public key is "+pair.Public); err != nil {
			return err
		}
	}
	secret, peer := curveFiles(dir, names[0]).secret, curveFiles(dir, "PEER").public
	say("\nFor a server and for a client, with paths that start at the topology file:")
	say("  curve = { secret_key = \"${file:%s}\", allow = [\"${file:%s}\"] }", secret, peer)
	say("  curve = { secret_key = \"${file:%s}\", server_key = \"${file:%s}\" }", secret, peer)
	return nil
}
