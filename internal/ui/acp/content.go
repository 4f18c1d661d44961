package acp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
)

const (
	maxImage = 5 << 20
	// maxLinked is how many linked files are read for the model; it can read the rest itself.
	maxLinked = 20
)

// prompt is a client's content blocks, sorted by how they reach the model.
type prompt struct {
	typed    string // with an @name where a resource stood
	attached string // embedded resources
	images   []model.Picture
	linked   []string // files to read through the gate
}

func (t *thread) readPrompt(blocks []wire.ContentBlock) (p prompt, err error) {
	var typed, attached strings.Builder
	mention := func(uri string) (path string) {
		name, path := t.locate(uri)
		if text := typed.String(); text != "" && strings.TrimRight(text, " \n") == text {
			typed.WriteByte(' ')
		}
		typed.WriteString("@" + name)
		return path
	}
	for i, block := range blocks {
		switch {
		case block.Text != nil:
			if i > 0 && blocks[i-1].Text != nil {
				typed.WriteByte('\n')
			} else if typed.Len() > 0 && strings.TrimLeft(block.Text.Text, " \n") == block.Text.Text {
				typed.WriteByte(' ')
			}
			typed.WriteString(block.Text.Text)
		case block.Image != nil:
			err = p.addImage(block.Image.MimeType, block.Image.Data)
		case block.ResourceLink != nil:
			path := mention(block.ResourceLink.Uri)
			if path != "" && len(p.linked) < maxLinked && !slices.Contains(p.linked, path) {
				p.linked = append(p.linked, path)
			}
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			if resource := block.Resource.Resource.TextResourceContents; t.mayAttach(mention(resource.Uri)) {
				contents := fence("", t.Agent.Redact(resource.Text))
				fmt.Fprintf(&attached, "\n\nAttached, %s:\n%s", resource.Uri, contents)
			}
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			if resource := block.Resource.Resource.BlobResourceContents; t.mayAttach(mention(resource.Uri)) {
				kind := "data of no stated type"
				if resource.MimeType != nil {
					kind = *resource.MimeType
				}
				err = p.addImage(kind, resource.Blob)
			}
		default:
			err = refusal(codeInvalid, "Belay takes text, images and resources, not audio")
		}
		if err != nil {
			return p, err
		}
	}
	p.typed = typed.String()
	p.attached = attached.String()
	return p, nil
}

func (p *prompt) addImage(kind, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind):
		return refusal(codeInvalid, "%s cannot be attached; send text, or a PNG, JPEG, GIF or WebP image", kind)
	case err != nil || len(data) == 0:
		return refusal(codeInvalid, "an image's data is empty or not base64")
	case len(data) > maxImage:
		return refusal(codeInvalid, "an image is over %d MiB; scale it down", maxImage>>20)
	}
	p.images = append(p.images, model.Picture{MediaType: kind, Data: data})
	return nil
}

// locate returns what to call a resource and, if it is a file of this machine, its path.
func (t *thread) locate(uri string) (name, path string) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Path == "" {
		return uri, ""
	}
	if u.Host != "" && u.Host != "localhost" {
		return uri, ""
	}
	path = filepath.FromSlash(u.Path)
	if filepath.VolumeName(path[1:]) != "" {
		path = path[1:]
	}
	name = path
	if relative, err := filepath.Rel(t.dir, path); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	if u.Fragment != "" {
		name += "#" + u.Fragment
	}
	return name, path
}

// mayAttach holds a file that the editor read to the deny rules that a read by Belay would meet.
func (t *thread) mayAttach(path string) bool {
	if path == "" {
		return true
	}
	decision := t.Agent.Preview("read", path)
	if decision.Action == policy.Deny && decision.Rule != nil {
		t.view.notice(fmt.Sprintf("%s was not shown to the model: the rule %s denies reading it.", path, decision.Rule))
		return false
	}
	return true
}

// showLinked reads linked files for the model, as calls that are decided and logged like its own.
func (t *thread) showLinked(ctx context.Context, paths []string) error {
	for _, path := range paths {
		tool := "read"
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			tool = "ls"
		}
		args, err := json.Marshal(map[string]string{"path": path})
		if err == nil {
			_, err = t.Agent.Call(ctx, belay.Call{Tool: tool, Args: args, Share: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
