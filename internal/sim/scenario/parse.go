package scenario

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// script is one way through a scenario: its lines, with one case of each group.
type script struct {
	name  string
	lines []line
}

type line struct {
	where  string // file:line
	indent int
	text   string
	words  []string
}

func (l line) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", l.where, l.text, fmt.Errorf(format, args...))
}

// title is the text after the first word.
func (l line) title() string { return strings.TrimSpace(strings.TrimPrefix(l.text, l.words[0])) }

// block is a line with those that are indented below it.
type block struct {
	line
	body []block
}

// parse returns every script of one file.
func parse(file, text string) (scripts []script, err error) {
	lines, err := splitLines(file, text)
	if err != nil {
		return nil, err
	}
	setups := map[string][]block{}
	for _, b := range nest(lines) {
		switch keyword := b.words[0]; {
		case keyword != "setup" && keyword != "scenario":
			return nil, b.errorf("a line that is not indented must start with scenario or setup")
		case b.title() == "" || len(b.body) == 0:
			return nil, b.errorf("it needs a name, and indented lines below it")
		case keyword == "setup":
			setups[b.title()] = b.body
		default:
			expanded, err := expand([]script{{name: b.title()}}, b.body, setups)
			if err != nil {
				return nil, err
			}
			for _, s := range expanded {
				if len(s.lines) == 0 || s.lines[len(s.lines)-1].words[0] != "expect" {
					return nil, b.errorf("%q does not end with an expectation", s.name)
				}
			}
			scripts = append(scripts, expanded...)
		}
	}
	return scripts, nil
}

func splitLines(file, text string) (lines []line, err error) {
	for i, raw := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		l := line{where: fmt.Sprintf("%s:%d", file, i+1), text: strings.TrimSpace(raw)}
		l.indent = len(raw) - len(strings.TrimLeft(raw, " \t"))
		if l.words, err = splitWords(l.text); err != nil {
			return nil, l.errorf("%w", err)
		}
		if len(l.words) > 0 {
			lines = append(lines, l)
		}
	}
	return lines, nil
}

// splitWords splits at spaces outside double quotes, and drops a comment.
func splitWords(text string) (words []string, err error) {
	var word strings.Builder
	quoted, inWord := false, false
	for _, r := range text + " " {
		switch {
		case r == '"':
			quoted = !quoted
			inWord = true
		case r == '#' && !inWord:
			return words, nil
		case quoted || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words = append(words, word.String())
			word.Reset()
			inWord = false
		}
	}
	if quoted {
		return nil, fmt.Errorf("a quote is not closed")
	}
	return words, nil
}

func nest(lines []line) (blocks []block) {
	for len(lines) > 0 {
		end := 1
		for end < len(lines) && lines[end].indent > lines[0].indent {
			end++
		}
		blocks = append(blocks, block{line: lines[0], body: nest(lines[1:end])})
		lines = lines[end:]
	}
	return blocks
}

// expand appends the blocks to each script. A group of cases multiplies the scripts.
func expand(scripts []script, blocks []block, setups map[string][]block) (_ []script, err error) {
	for len(blocks) > 0 && err == nil {
		b, used := blocks[0], 1
		switch keyword := b.words[0]; {
		case keyword == "case":
			for used < len(blocks) && blocks[used].words[0] == "case" {
				used++
			}
			scripts, err = expandCases(scripts, blocks[:used], setups)
		case len(b.body) > 0:
			err = b.body[0].errorf("only the lines of a case are indented further")
		case keyword == "and": // it only ends a group of cases
		case keyword == "use":
			scripts, err = expandSetup(scripts, b.line, setups)
		default:
			for i := range scripts {
				scripts[i].lines = append(slices.Clip(scripts[i].lines), b.line)
			}
		}
		blocks = blocks[used:]
	}
	return scripts, err
}

func expandCases(scripts []script, cases []block, setups map[string][]block) (all []script, err error) {
	for _, c := range cases {
		named := slices.Clone(scripts)
		for i := range named {
			named[i].name += "/" + c.title()
		}
		expanded, err := expand(named, c.body, setups)
		if err != nil {
			return nil, err
		}
		all = append(all, expanded...)
	}
	return all, nil
}

func expandSetup(scripts []script, use line, setups map[string][]block) ([]script, error) {
	body, known := setups[use.title()]
	if !known {
		return nil, use.errorf("no setup of that name stands above this line")
	}
	delete(setups, use.title()) // so that it cannot use itself
	defer func() { setups[use.title()] = body }()
	return expand(scripts, body, setups)
}
