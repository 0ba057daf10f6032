package rest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The expected values are what pypaimon's signers give for the same requests.
func TestDLFSignatures(t *testing.T) {
	const path = "/v1/p/databases/d/tables/t%24branch_b"
	now := time.Date(2026, 3, 1, 13, 0, 5, 0, time.FixedZone("", 3600))
	for _, c := range []struct {
		call                   signable
		session, plain, opened string
	}{
		{
			signable{method: "GET", path: path, query: url.Values{"pageToken": {"a/b="}, "maxResults": {"5"}}}, "",
			"DLF4-HMAC-SHA256 Credential=id/20260301/cn-hangzhou/DlfNext/aliyun_v4_request,Signature=39f0c0a3701fa0767d3c20d913d21cd79e6348fbe66bee7bb93c9076a9608b9b",
			"acs id:1gjBf4sxIu21nytkeg6k/73IbXY=",
		},
		{
			signable{method: "POST", path: path, body: []byte(`{"k":"é"}`)}, "session",
			"DLF4-HMAC-SHA256 Credential=id/20260301/cn-hangzhou/DlfNext/aliyun_v4_request,Signature=ce55021cbd9034d98c9d2b6019737f373b4826018e42dba442eb2659871ed03b",
			"acs id:QylhEkb8rtIB4JKwrlGwwBOYacA=",
		},
	} {
		key, plain, opened := accessKey{ID: "id", Secret: "secret", SecurityToken: c.session}, http.Header{}, http.Header{}
		signDefault(c.call, key, now, "cn-hangzhou", plain)
		signOpenAPI(c.call, key, now, "nonce", opened)
		if a, b := plain.Get("Authorization"), opened.Get("Authorization"); a != c.plain || b != c.opened {
			t.Errorf("%s is signed\n%s\n%s", c.call.method, a, b)
		}
	}
}

func TestTheURIPicksRegionAndSigner(t *testing.T) {
	for uri, want := range map[string]string{
		"https://cn-hangzhou-vpc.dlf.example":        "cn-hangzhou false",
		"https://dlfnext.ap-southeast-1.dlf.example": "ap-southeast-1 true",
		"https://catalog.example":                    "the uri names no region; set dlf.region",
	} {
		d, err := newDLF(map[string]string{"uri": uri, "dlf.access-key-id": "id", "dlf.access-key-secret": "secret"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(d.region, " ", d.openAPI)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", uri, got, want)
		}
	}
}

func TestDLFKeysAreReloadedInTheirLastHour(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	synctest.Test(t, func(t *testing.T) {
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		keyFile := func(id string) string {
			return fmt.Sprintf(`{"AccessKeyId":%q,"AccessKeySecret":"s","Expiration":%q}`, id, time.Now().Add(2*time.Hour).UTC().Format(time.RFC3339))
		}
		keys, _ := newKeySource(map[string]string{"dlf.token-path": path})
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			key, err := keys.current(t.Context())
			if key.ID != want || (err == nil) != (want != "") || errors.Is(err, fs.ErrNotExist) || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Fatalf("got the key %q and %v, want %q", key.ID, err, want)
			}
		}
		after(0, "")
		write(keyFile("first"))
		after(0, "first")
		write(keyFile("second"))
		after(59*time.Minute, "first")
		after(2*time.Minute, "second")
		write("hunter2")
		after(58*time.Minute, "second")
		after(2*time.Minute, "")
	})
}

func TestDLFKeysComeFromAnInstanceRole(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"/": "writer\n", "/writer": `{"AccessKeyId":"id","AccessKeySecret":"s"}`}[r.URL.Path])
	}))
	defer service.Close()
	keys, err := newKeySource(map[string]string{"dlf.token-loader": "ecs", "dlf.token-ecs-metadata-url": service.URL + "/"})
	if err != nil {
		t.Fatal(err)
	}
	if key, err := keys.current(context.Background()); key.ID != "id" {
		t.Fatalf("got the key %q and %v", key.ID, err)
	}
}
