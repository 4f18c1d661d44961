package providers_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay/belay/model"
)

// Each byte of order picks an event, so that they come in every order and number; odd is one more.
func FuzzAnyStreamFailsOrCanBeSentBack(f *testing.F) {
	events := map[string][]string{
		"anthropic": {
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"ls","input":[1,2,3]}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"unknown"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"thinking":"t","signature":"s"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"partial_json":"{"}}`, `{"type":"message_stop"}`,
		},
		"openai-compatible": {
			fragment(`"index":0,"id":"a",`, "ls", `{`), fragment(`"extra_content":[],`, "", `}`), delta(`"content":" "`),
			delta(`"reasoning_details":[{"type":"x"}]`), delta(`"reasoning":"r"`), `{"choices":[{"finish_reason":"length"}]}`, "[DONE]",
		},
		"openai": {
			`{"type":"response.output_item.added","item":{"type":"function_call","id":"i","call_id":"a","name":"ls"}}`,
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"i","encrypted_content":"e"}}`,
			`{"type":"response.output_item.done","item":{"type":"message","id":"i","phase":"p","content":[{"text":"t"}]}}`,
			`{"type":"response.function_call_arguments.delta","item_id":"i","delta":"{"}`,
			`{"type":"response.reasoning_text.delta","delta":"r"}`, `{"type":"response.output_text.delta","delta":"t"}`, `{"type":"response.completed"}`,
		},
		"google": {
			`{"candidates":[{"content":{"parts":[{"functionCall":{"args":null,"id":"a"},"text":"t"}]}}]}`,
			`{"candidates":[{"content":{"parts":[{"thought":true,"thoughtSignature":"s"},{"thoughtSignature":"s"}]}}]}`,
			`{"usageMetadata":{"promptTokenCount":1,"cachedContentTokenCount":9}}`, `{"candidates":[{"finishReason":"STOP"}]}`,
		},
	}
	f.Add([]byte{0, 4, 1, 5, 2, 3, 6}, `{}`)
	f.Add([]byte{5, 4, 7, 3, 1, 0, 0, 6}, `{"choices":[null],"candidates":[null],"item":null}`)
	f.Fuzz(func(t *testing.T, order []byte, odd string) {
		for name, known := range events {
			known = append([]string{}, append(known, odd)...)
			var stream []string
			for _, pick := range order {
				stream = append(stream, known[int(pick)%len(known)])
			}
			a := named(name)
			p, sent := a.canned(t, stream...)
			reply, err := p.Stream(t.Context(), a.request(user("go")), nil)
			if err != nil {
				continue
			}
			_, _ = p.Stream(t.Context(), logged(t, a.request(user("go"), reply.Message, results(reply.Message, "ok"), user("on"))), nil)
			if u := reply.Usage; !json.Valid([]byte(*sent)) || min(u.Input, u.Output, u.CacheRead, u.CacheWrite) < 0 {
				t.Errorf("%s: usage %+v, and sent back %s after\n%s", name, u, *sent, strings.Join(stream, "\n"))
			}
			for _, block := range reply.Message.Blocks {
				if block.Type == model.Call && block.ID == "" {
					t.Errorf("%s: a call has no id", name)
				}
			}
		}
	})
}
