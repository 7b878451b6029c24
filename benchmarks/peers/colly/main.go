// Colly doing crawltune's work: obey robots.txt, stay on the seeds' hosts, ask each for one page at a time, and store
// title, text, links and the compressed body.
//
// Usage: colly SEEDS FOLDER
//
// It goes around Colly's slower conveniences, so that the comparison is with Colly at its best.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
	"github.com/klauspost/compress/gzip" // much quicker than the standard library's
)

const (
	hostsAtOnce  = 128
	maxBodyBytes = 16 << 20
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A sink is a file that all hosts append whole records to.
type sink struct {
	mutex  sync.Mutex
	buffer *bufio.Writer
}

func newSink(folder, name string) *sink {
	file, err := os.Create(filepath.Join(folder, name))
	check(err)
	return &sink{buffer: bufio.NewWriterSize(file, 1<<20)}
}

func (s *sink) Write(record []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.buffer.Write(record)
}

type packer struct {
	member bytes.Buffer
	writer *gzip.Writer
}

// A compressor's tables are large, so hosts share the few that are in use at once.
var packers = sync.Pool{New: func() any {
	writer, err := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed)
	check(err)
	return &packer{writer: writer}
}}

// Each response becomes a gzip member, as a WARC record does.
func archive(bodies *sink, response *colly.Response) {
	p := packers.Get().(*packer)
	defer packers.Put(p)
	p.member.Reset()
	p.writer.Reset(&p.member)
	p.writer.Comment = response.Request.URL.String()
	p.writer.Write(response.Body) // Close reports its error
	check(p.writer.Close())
	bodies.Write(p.member.Bytes()) // and Flush this one's
}

type page struct {
	URL   string   `json:"url"`
	Title string   `json:"title"`
	Text  string   `json:"text"`
	Links []string `json:"links"`
}

func read(root *colly.HTMLElement) page {
	base := root.Request.URL
	found := page{
		URL:   base.String(),
		Title: root.DOM.Find("title").First().Text(),
		Text:  strings.Join(strings.Fields(root.DOM.ChildrenFiltered("body").Text()), " "),
	}
	resolved := map[string]struct{}{}
	for _, written := range root.ChildAttrs("a", "href") {
		reference, _, _ := strings.Cut(written, "#")
		if _, isRepeat := resolved[reference]; !isRepeat {
			resolved[reference] = struct{}{}
			// Request.AbsoluteURL would parse the base again for each link.
			if absolute, err := base.Parse(reference); err == nil {
				found.Links = append(found.Links, absolute.String())
			}
		}
	}
	return found
}

// A collector that is not asynchronous makes one request at a time, which is the politeness wanted.
func crawlHost(seed string, transport http.RoundTripper, pages, bodies *sink) {
	home, err := url.Parse(seed)
	check(err)
	scope := home.Scheme + "://" + home.Host + "/"
	waiting := []string{seed}
	known := map[string]struct{}{seed: {}} // spares Colly parsing and hashing each link to find it a duplicate
	lines := json.NewEncoder(pages)

	collector := colly.NewCollector()
	collector.AllowedDomains = []string{home.Hostname()}
	collector.AllowURLRevisit = true
	collector.IgnoreRobotsTxt = false
	collector.MaxBodySize = maxBodyBytes
	collector.WithTransport(transport)
	collector.DisableCookies()
	collector.OnResponse(func(response *colly.Response) { archive(bodies, response) })
	collector.OnHTML("html", func(root *colly.HTMLElement) {
		found := read(root)
		check(lines.Encode(found))
		for _, link := range found.Links {
			if _, isKnown := known[link]; !isKnown && strings.HasPrefix(link, scope) {
				known[link] = struct{}{}
				waiting = append(waiting, link)
			}
		}
	})
	for len(waiting) > 0 {
		next := waiting[0]
		waiting = waiting[1:]
		// Forbidden and dead links are errors too. The benchmark checks the server's log for what was missed.
		collector.Visit(next)
	}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("Usage: colly SEEDS FOLDER")
	}
	debug.SetGCPercent(400) // collect rarely, as the other peers do
	list, err := os.ReadFile(os.Args[1])
	check(err)
	folder := os.Args[2]
	check(os.MkdirAll(folder, 0o777))
	pages, bodies := newSink(folder, "pages.jsonl"), newSink(folder, "bodies.gz")
	transport := &http.Transport{MaxConnsPerHost: 1, ReadBufferSize: 64 << 10}

	seeds := make(chan string)
	var workers sync.WaitGroup
	for range hostsAtOnce {
		workers.Go(func() {
			for seed := range seeds {
				crawlHost(seed, transport, pages, bodies)
			}
		})
	}
	for seed := range strings.FieldsSeq(string(list)) {
		seeds <- seed
	}
	close(seeds)
	workers.Wait()
	check(pages.buffer.Flush())
	check(bodies.buffer.Flush())
}
