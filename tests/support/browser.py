"""Stands in for a browser whose user agrees to everything: it follows the redirects of one URL."""

import sys
import urllib.request

if __name__ == "__main__":
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=30).close()
