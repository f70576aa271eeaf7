package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/nodes/config"
)

func curvePaths(dir, name string) (public, secret string) {
	return filepath.Join(dir, name+".curve.pub"), filepath.Join(dir, name+".curve.key")
}

// makeCurveKeys writes a key pair for each name, once it has checked them all.
func makeCurveKeys(dir string, names []string) error {
	if len(names) == 0 {
		return badCall{errors.New("give a NAME for each key pair, as in `skidway keygen --curve hub collector`")}
	}
	for i, name := range names {
		if !config.ValidName.MatchString(name) || strings.HasSuffix(name, ".toml") {
			return badCall{fmt.Errorf("--curve takes names of letters, digits, `_`, `-` and `.`, and no file or hosts; %q is not one", name)}
		}
		if slices.Contains(names[:i], name) {
			return badCall{fmt.Errorf("the name `%s` is taken; give each key pair its own", name)}
		}
		public, secret := curvePaths(dir, name)
		for _, path := range []string{public, secret} {
			if _, err := os.Lstat(path); err == nil {
				return alreadyExists(path)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		if err := writeCurvePair(dir, name); err != nil {
			return err
		}
	}
	_, secret := curvePaths(dir, names[0])
	peer, _ := curvePaths(dir, "PEER")
	say("\nFor a server and for a client, with paths that start at the topology file:")
	say("  curve = { secret_key = \"${file:%s}\", allow = [\"${file:%s}\"] }", secret, peer)
	say("  curve = { secret_key = \"${file:%s}\", server_key = \"${file:%s}\" }", secret, peer)
	return nil
}

func writeCurvePair(dir, name string) error {
	pair := curve.NewPair()
	public, secret := curvePaths(dir, name)
	if err := createFile(secret, []byte(pair.Secret+"\n"), 0o600); err != nil {
		return err
	}
	if err := createFile(public, []byte(pair.Public+"\n"), 0o644); err != nil {
		os.Remove(secret)
		return err
	}
	say("wrote %s and %s: the public key is %s", public, secret, pair.Public)
	return nil
}
