//! The DNS messages of a confined server.

use std::net::Ipv4Addr;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

/// How long the server may keep an answer, in seconds. It holds for the whole session anyway.
const TTL: u32 = 300;

/// A query with one question.
pub struct DnsQuery<'a>(Packet<'a>);

/// What the server is told.
#[derive(Debug, Clone, Copy)]
pub enum DnsAnswer {
    /// The name has this address, and no other record.
    Address(Ipv4Addr),
    /// There is no such name.
    NoSuchName,
    /// The name did not resolve, and may later.
    Failure,
}

impl<'a> DnsQuery<'a> {
    /// `None` for anything else.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let packet = Packet::parse(bytes).ok()?;
        (packet.questions.len() == 1 && !packet.has_flags(PacketFlag::RESPONSE))
            .then_some(Self(packet))
    }

    /// The name that it asks about, in lower case. A reverse lookup has none.
    pub fn name(&self) -> Option<String> {
        let question = self.0.questions.first().filter(|it| it.qtype != QTYPE::TYPE(TYPE::PTR))?;
        Some(question.qname.to_string().to_ascii_lowercase())
    }

    /// The bytes of the reply.
    pub fn reply(&self, answer: DnsAnswer) -> Option<Vec<u8>> {
        let question = self.0.questions.first()?;
        let mut reply = Packet::new_reply(self.0.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        match answer {
            DnsAnswer::Address(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                let data = RData::A(address.into());
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    TTL,
                    data,
                ));
            }
            DnsAnswer::Address(_) => {}
            DnsAnswer::NoSuchName => *reply.rcode_mut() = RCODE::NameError,
            DnsAnswer::Failure => *reply.rcode_mut() = RCODE::ServerFailure,
        }
        reply.build_bytes_vec_compressed().ok()
    }
}
