package web

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
)

// These keep a page's Markdown in proportion to its HTML.
const (
	maxIndents  = 8
	maxLinkBase = 200
)

// markdown converts a page. The library's escaping and its tables are left out: both take
// time or memory that grows with the square of the page, and a model needs neither.
func markdown(ctx context.Context, page []byte, from *url.URL) ([]byte, error) {
	doc, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return nil, err
	}
	flatten(doc, 0)
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()))
	c.Register.RendererFor("tr", converter.TagTypeBlock, renderRow, converter.PriorityEarly)
	linkBase := (&url.URL{Scheme: from.Scheme, Host: from.Host, Path: from.Path}).String()
	if len(linkBase) > maxLinkBase {
		linkBase = ""
	}

	ctx, cancel := context.WithTimeoutCause(ctx, defaultTimeout, errors.New("it is too intricate to convert"))
	defer cancel()
	var text []byte
	converted := make(chan error, 1)
	go func() { // the library cannot be interrupted
		var err error
		text, err = c.ConvertNode(doc, converter.WithDomain(linkBase))
		converted <- err
	}()
	select {
	case err := <-converted:
		return text, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// flatten turns lists and quotations nested deeper than maxIndents into plain blocks.
func flatten(n *html.Node, indents int) {
	if n.Type == html.ElementNode && slices.Contains([]string{"ul", "ol", "blockquote"}, n.Data) {
		indents++
		if indents > maxIndents {
			n.Data = "div"
		}
	}
	for child := range n.ChildNodes() {
		flatten(child, indents)
	}
}

func renderRow(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
	var line bytes.Buffer
	for cell := range row.ChildNodes() {
		if cell.Type == html.ElementNode {
			line.WriteString("| ")
			ctx.RenderChildNodes(ctx, &line, cell)
			line.WriteString(" ")
		}
	}
	line.WriteString("|\n")
	_, _ = line.WriteTo(w) // w is a buffer
	return converter.RenderSuccess
}
