//! Undoes a `Content-Encoding`, a piece at a time. Moorline asks for none, but some gateways
//! compress all the same.

use std::io::{self, Write};

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use bytes::{Buf, Bytes};
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// How many compressed bytes are decoded in one step. Gzip makes at most 1 MiB of them.
const STEP: usize = 1 << 10;
/// How many bytes of Brotli's output one step yields.
const BROTLI_STEP: usize = 64 << 10;
/// The most encodings on one body: the server's, and that of a gateway or two.
const MAX_ENCODINGS: usize = 3;

/// The decoders of one body, in the order that its bytes pass through them.
pub(super) struct Decompressor {
    stages: Vec<Stage>,
    output: Bytes,
}

struct Stage {
    decoder: Decoder,
    input: Bytes,
}

enum Decoder {
    /// `gzip`, before its first byte shows whether a gateway has decoded it and left the label.
    MaybeGzip,
    Plain,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    /// `deflate`, before its first byte shows whether it has the zlib header that it should.
    Deflate,
    Zlib(ZlibDecoder<Vec<u8>>),
    RawDeflate(DeflateDecoder<Vec<u8>>),
    Brotli(Box<Brotli>),
}

struct Brotli {
    state: BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>,
    has_more_output: bool,
}

impl Decompressor {
    /// An encoding that is not known is ignored, as in the SDKs: servers write `utf-8` there.
    pub fn new(headers: &HeaderMap) -> Self {
        let mut stages = Vec::new();
        let values = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.to_str());
        for name in values.flat_map(|value| value.split(',')).take(MAX_ENCODINGS) {
            let decoder = match name.trim().to_ascii_lowercase().as_str() {
                "gzip" | "x-gzip" => Decoder::MaybeGzip,
                "deflate" => Decoder::Deflate,
                "br" => Decoder::Brotli(Brotli::new()),
                _ => continue,
            };
            stages.insert(0, Stage { decoder, input: Bytes::new() });
        }
        Self { stages, output: Bytes::new() }
    }

    /// Gives it more of the body, once [`Self::step`] has returned `None`.
    pub fn feed(&mut self, chunk: Bytes) {
        self.pass_to(0, chunk);
    }

    /// Decodes a little, which may yield nothing yet. `None` means that it needs more of the body.
    pub fn step(&mut self) -> io::Result<Option<Bytes>> {
        if self.output.is_empty() {
            let last_with_work =
                self.stages.iter_mut().enumerate().rfind(|(_, stage)| stage.has_work());
            let Some((index, stage)) = last_with_work else { return Ok(None) };
            let decoded = stage.decode()?;
            self.pass_to(index + 1, decoded);
        }
        Ok(Some(std::mem::take(&mut self.output)))
    }

    /// Whether the body is compressed at all.
    pub fn is_active(&self) -> bool {
        !self.stages.is_empty()
    }

    fn pass_to(&mut self, stage: usize, bytes: Bytes) {
        match self.stages.get_mut(stage) {
            Some(stage) => stage.input = bytes,
            None => self.output = bytes,
        }
    }
}

impl Stage {
    fn has_work(&self) -> bool {
        !self.input.is_empty()
            || matches!(&self.decoder, Decoder::Brotli(brotli) if brotli.has_more_output)
    }

    fn decode(&mut self) -> io::Result<Bytes> {
        let input = &mut self.input;
        let output = match &mut self.decoder {
            Decoder::MaybeGzip => {
                self.decoder = match input.first() {
                    Some(0x1f) => Decoder::Gzip(MultiGzDecoder::new(Vec::new()).into()),
                    _ => Decoder::Plain,
                };
                return Ok(Bytes::new());
            }
            Decoder::Plain => return Ok(std::mem::take(input)),
            Decoder::Deflate => {
                self.decoder = if input.first().is_some_and(|byte| byte & 0x0f == 8) {
                    Decoder::Zlib(ZlibDecoder::new(Vec::new()))
                } else {
                    Decoder::RawDeflate(DeflateDecoder::new(Vec::new()))
                };
                return Ok(Bytes::new());
            }
            Decoder::Gzip(decoder) => write_step(decoder, input)?.get_mut(),
            Decoder::Zlib(decoder) => write_step(decoder, input)?.get_mut(),
            Decoder::RawDeflate(decoder) => write_step(decoder, input)?.get_mut(),
            Decoder::Brotli(decoder) => return decoder.step(input),
        };
        Ok(std::mem::take(output).into())
    }
}

/// Flushes too, so that an event of a compressed stream does not wait for the next one.
fn write_step<'a, W: Write>(decoder: &'a mut W, input: &mut Bytes) -> io::Result<&'a mut W> {
    match decoder.write(input.get(..STEP).unwrap_or(input))? {
        // The compressed data has ended, and what follows it is padding.
        0 => input.clear(),
        written => input.advance(written),
    }
    decoder.flush()?;
    Ok(decoder)
}

impl Brotli {
    fn new() -> Box<Self> {
        let memory = StandardAlloc::default;
        let state = BrotliState::new_strict(memory(), memory(), memory());
        Box::new(Self { state, has_more_output: false })
    }

    /// A few bytes of Brotli can stand for 16 MiB, so here it is the output that limits a step.
    fn step(&mut self, input: &mut Bytes) -> io::Result<Bytes> {
        let mut output = vec![0; BROTLI_STEP];
        let (mut read, mut written) = (0, 0);
        let result = BrotliDecompressStream(
            &mut input.len(),
            &mut read,
            input,
            &mut output.len(),
            &mut written,
            &mut output,
            &mut 0,
            &mut self.state,
        );
        match result {
            BrotliResult::ResultFailure => return Err(io::Error::other("it is not Brotli")),
            BrotliResult::ResultSuccess => input.clear(),
            BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => input.advance(read),
        }
        self.has_more_output = written == BROTLI_STEP;
        output.truncate(written);
        Ok(output.into())
    }
}
