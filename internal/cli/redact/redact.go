// Package redact takes the secrets out of what goes into a support bundle.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	mask = "REDACTED"
	// minSecret keeps flags and short words such as "sh" and "get" from being masked in every sentence.
	minSecret   = 6
	maxFileSize = 1 << 20
)

// Secrets are the words that may be one. A command or a server can repeat them anywhere.
type Secrets struct{ words []string }

// AddConfig adds the arguments of each command, the parts of each URL, and the content of each file of credentials.
func (s *Secrets) AddConfig(cfg config.Config) {
	commands := [][]string{cfg.Runner().Program}
	for _, command := range cfg.Commands() {
		commands = append(commands, command.Args)
	}
	for _, args := range commands {
		_, arguments, _ := strings.Cut(strings.Join(args, " "), " ") // a whole command line may have been written as the program
		s.add(arguments)
	}
	s.add(cfg.Notify.URLs...) // even the host of one may be a token
	s.add(cfg.DeviceConfig.Controller.Serial)
	addresses := []string{cfg.DeviceConfig.URL, cfg.DeviceConfig.Controller.URL, cfg.Storage.LonghornURL, cfg.Holds.Prometheus.URL}
	files := []string{cfg.Notify.URLFile, cfg.DeviceConfig.TokenFile}
	for _, source := range cfg.Images.Sources {
		addresses = append(addresses, source.URL)
		files = append(files, source.CredentialsFile)
	}
	for _, address := range addresses {
		s.addURL(address)
	}
	for _, file := range files {
		text, _ := textfile.ReadText(file, maxFileSize) // one that is not set, or cannot be read, has nothing to add
		s.add(string(text))
	}
}

// AddKubeconfig adds the credentials of every user.
func (s *Secrets) AddKubeconfig(kubeconfig *clientcmdapi.Config) {
	for _, user := range kubeconfig.AuthInfos {
		s.add(user.Token, user.Password)
		if plugin := user.Exec; plugin != nil {
			s.add(plugin.Args...)
			for _, variable := range plugin.Env {
				s.add(variable.Value)
			}
		}
	}
}

func (s *Secrets) addURL(address string) {
	if u, err := url.Parse(address); err == nil {
		password, _ := u.User.Password()
		s.add(u.User.String(), password, u.Path, u.RawQuery, u.Fragment)
	}
}

// add splits where a shell or a URL would, so that the token of "Authorization: Bearer x" is found alone too.
func (s *Secrets) add(texts ...string) {
	for _, text := range texts {
		words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=:/@?&#,;`, r) })
		s.words = append(s.words, slices.DeleteFunc(append(words, strings.Fields(text)...), isHarmless)...)
	}
}

// isHarmless spares the words that both the usual actions and the agent's messages have.
func isHarmless(word string) bool {
	return len(word) < minSecret || slices.Contains(strings.Fields("zedkube systemctl reboot poweroff shutdown update rollback status longhorn"), word)
}

// origin returns a URL's scheme and host. Both a password with a slash and a path with an at sign hide which part that is.
func origin(address string) string {
	u, err := url.Parse(strings.TrimRight(address, ".,:;)"))
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return mask
	}
	return u.Scheme + "://" + u.Host
}

// JSON returns the document without saved manifests, without the secrets, and with only the scheme and host of each URL.
func (s *Secrets) JSON(document []byte) (json.RawMessage, error) {
	slices.SortFunc(s.words, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may start with another
	var pairs []string
	for _, word := range s.words {
		pairs = append(pairs, word, mask)
	}
	words := strings.NewReplacer(pairs...)
	urls := regexp.MustCompile(`[a-zA-Z][\w+.-]*://[^\s"]*`)
	clean := func(text string) string { return words.Replace(urls.ReplaceAllStringFunc(text, origin)) }

	// It goes by no type, so that a field which is added later is covered too.
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(walk("", tree, clean))
}

func walk(key string, value any, clean func(string) string) any {
	if key == "manifest" {
		return mask
	}
	switch value := value.(type) {
	case map[string]any:
		if value["source"] == model.SentinelCommandSource {
			delete(value, "detail") // a stored history may have the whole command line here
		}
		for name, field := range value {
			value[name] = walk(name, field, clean)
		}
	case []any:
		for i, item := range value {
			value[i] = walk(key, item, clean)
		}
	case string:
		// These have the agent's own words, such as "maintenance", which an argument may be too.
		if !slices.Contains([]string{"operation", "phase", "state", "outcome", "source", "purpose", "level"}, key) {
			return clean(value)
		}
	}
	return value
}
