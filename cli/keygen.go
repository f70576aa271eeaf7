package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/cli/internal/graph"
	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/nodes/config"
	"github.com/spf13/cobra"
)

const (
	day           = 24 * time.Hour
	authorityDays = 3650
	authorityName = "ca"
	operatorName  = "operator"
)

var (
	loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}
	hostName      = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)
)

// A holder is who a certificate is for.
type holder struct {
	name  string
	hosts []string
	roles []pki.Role // nil states none
}

func keygenCommand(catalog config.Catalog) *cobra.Command {
	var dir string
	var days int
	var forCurve bool
	var roleNames []string
	cmd := &cobra.Command{
		Use:   "keygen [FILE | NAME[=HOST,...]...]",
		Short: "Make a certificate authority, and certificates for a topology",
		Long: `Make a certificate authority (ca.pem and ca.key), unless the directory has one,
and a certificate (NAME.pem and NAME.key) for each NAME. Each serves both to
listen and to dial. No file is ever overwritten.

HOSTs are the names and addresses by which peers dial it; the default is NAME
and loopback. With a topology FILE, each node that has no certificate gets one,
also for the hosts that the file dials it by. With no argument the NAMEs are
server and client.

A certificate's roles say what its holder may do: send events, receive them, or
operate a fleet. With a FILE, each node gets the roles that it needs, and a file
with a fleet broker also gets a certificate for its operator. Otherwise give
--role; a certificate without roles may both send and receive.

With --curve, make a CurveZMQ key pair (NAME.curve.pub and NAME.curve.key) for
each NAME instead.`,
		Example: `  skidway keygen
  skidway keygen topology.toml
  skidway keygen hub=hub.example.com,10.0.0.5 collector
  skidway keygen alice --role operate
  skidway keygen collector-2 --role send --dir /etc/skidway/certs
  skidway keygen --curve hub collector`,
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			roles, err := readRoles(roleNames, forCurve || slices.ContainsFunc(args, isTopology))
			if err != nil {
				return err
			}
			if forCurve {
				return makeCurveKeys(dir, args)
			}
			if days < 1 || days > authorityDays {
				return badCall{fmt.Errorf("--days must be from 1 to %d", authorityDays)}
			}
			holders, err := readHolders(args, roles, dir, catalog)
			if err != nil {
				return err
			}
			return issue(dir, holders, time.Duration(days)*day)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "certs", "the `DIR` for the files")
	cmd.Flags().IntVar(&days, "days", 825, "the certificates last `N` days")
	cmd.Flags().StringSliceVar(&roleNames, "role", nil, "what the holder may do: one or more `ROLES` of send, receive and operate")
	cmd.Flags().BoolVar(&forCurve, "curve", false, "make CurveZMQ keys, not certificates")
	return cmd
}

func readRoles(names []string, misplaced bool) (roles []pki.Role, _ error) {
	for _, name := range names {
		roles = append(roles, pki.Role(strings.TrimSpace(name)))
	}
	switch {
	case names != nil && misplaced:
		return nil, badCall{errors.New("--role goes only with the NAMEs of certificates; a FILE gives each node its own")}
	case names != nil && len(names) == 0, slices.ContainsFunc(roles, func(role pki.Role) bool { return !slices.Contains(pki.Roles, role) }):
		return nil, badCall{errors.New("--role takes send, receive or operate, or several with commas between them")}
	}
	return roles, nil
}

func isTopology(arg string) bool { return strings.HasSuffix(arg, ".toml") }

// holdersIn returns a topology's nodes, and its operator if it has a fleet broker.
func holdersIn(topology *graph.Graph) (holders []holder) {
	for _, node := range topology.Nodes {
		holders = append(holders, usualHolder(node.Title(), topology.RolesOf(node), topology.HostsOf(node)...))
	}
	if topology.HasFleetBroker() && !slices.ContainsFunc(holders, func(h holder) bool { return h.name == operatorName }) {
		holders = append(holders, holder{name: operatorName, roles: []pki.Role{pki.Operate}})
	}
	return holders
}

func (h holder) purpose() string {
	var parts []string
	if len(h.roles) > 0 {
		parts = append(parts, "may "+strings.ReplaceAll(pki.JoinRoles(h.roles), ",", " and "))
	}
	if len(h.hosts) > 0 {
		parts = append(parts, "for "+strings.Join(h.hosts, ", "))
	}
	return strings.Join(parts, "; ")
}

func usualHolder(name string, roles []pki.Role, hosts ...string) holder {
	hosts = slices.Concat(hosts, []string{name}, loopbackHosts)
	return holder{name, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(hosts))), func(host string) bool { return !isHost(host) }), roles}
}

func isHost(text string) bool { return hostName.MatchString(text) || net.ParseIP(text) != nil }

func readHolders(args []string, roles []pki.Role, dir string, catalog config.Catalog) (holders []holder, _ error) {
	if len(args) == 0 {
		args = []string{"server", "client"}
	}
	for _, arg := range args {
		name, list, hasHosts := strings.Cut(arg, "=")
		switch hosts := strings.Split(list, ","); {
		case isTopology(arg):
			topology, err := graph.Load(arg, catalog)
			if err != nil {
				return nil, err
			}
			for _, h := range holdersIn(topology) {
				if path := certificateFiles(dir, h.name).existing(); path == "" {
					holders = append(holders, h)
				} else {
					say("kept  %s", path)
				}
			}
		case !config.ValidName.MatchString(name):
			return nil, badCall{fmt.Errorf("the name %q may have only letters, digits, `_`, `-` and `.`", name)}
		case !hasHosts:
			holders = append(holders, usualHolder(name, roles))
		case slices.ContainsFunc(hosts, func(host string) bool { return !isHost(host) }):
			return nil, badCall{fmt.Errorf("after `%s=` give host names or IP addresses, with no scheme or port", name)}
		default:
			holders = append(holders, holder{name, hosts, roles})
		}
	}
	names := []string{authorityName}
	for _, h := range holders {
		if slices.Contains(names, h.name) {
			return nil, badCall{fmt.Errorf("the name `%s` is taken; give each certificate its own", h.name)}
		} else if path := certificateFiles(dir, h.name).existing(); path != "" {
			return nil, alreadyExists(path)
		}
		names = append(names, h.name)
	}
	return holders, nil
}

// keyFiles are the paths of a certificate or a public key, and of its secret.
type keyFiles struct{ public, secret string }

func certificateFiles(dir, name string) keyFiles {
	return keyFiles{filepath.Join(dir, name+".pem"), filepath.Join(dir, name+".key")}
}

// existing returns one of the two that is there, or "".
func (f keyFiles) existing() string {
	for _, path := range []string{f.public, f.secret} {
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

// write writes both or neither.
func (f keyFiles) write(public, secret []byte, purpose string) error {
	if err := createFile(f.secret, secret, 0o600); err != nil {
		return err
	}
	if err := createFile(f.public, public, 0o644); err != nil {
		os.Remove(f.secret)
		return err
	}
	say("wrote %s and %s: %s", f.public, f.secret, purpose)
	return nil
}

func issue(dir string, holders []holder, life time.Duration) error {
	authority, err := openAuthority(dir)
	if err != nil {
		return err
	}
	life = min(life, time.Until(authority.Expiry()))
	for _, h := range holders {
		pair, err := authority.Issue(h.name, life, h.roles, h.hosts...)
		if err == nil {
			err = certificateFiles(dir, h.name).write(pair.Cert, pair.Key, h.purpose()+"; until "+time.Now().Add(life).Format(time.DateOnly))
		}
		if err != nil {
			return err
		}
	}
	if len(holders) > 0 {
		ca, first := certificateFiles(dir, authorityName), certificateFiles(dir, holders[0].name)
		say("\nBeside a tls:// address, with paths that start at the topology file:\n  tls = { ca = %q, cert = %q, key = %q }", ca.public, first.public, first.secret)
	}
	return nil
}

func openAuthority(dir string) (authority *pki.Authority, err error) {
	files := certificateFiles(dir, authorityName)
	if files.existing() == "" {
		authority, err = pki.NewAuthority("Skidway authority", authorityDays*day)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		return authority, files.write(authority.Cert, authority.Key, "a new authority; no node needs its key")
	}
	cert, certErr := os.ReadFile(files.public)
	key, keyErr := os.ReadFile(files.secret)
	err = errors.Join(certErr, keyErr)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; signing needs both %s and %s", err, files.public, files.secret)
	} else if err == nil {
		authority, err = pki.LoadAuthority(pki.Pair{Cert: cert, Key: key})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sign with %s: %w", files.public, err)
	}
	return authority, nil
}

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
