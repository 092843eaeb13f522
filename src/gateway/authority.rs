//! The certificate authority that the box trusts for GitHub's names.
//!
//! It signs one certificate as the gateway starts, and its key is then dropped. Neither key is ever written anywhere.

use std::sync::Arc;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::hosts::Names;
use crate::context::{now, random_hex};
use crate::failure::{Failure, Result};

/// macOS accepts no server's certificate that lasts past 825 days.
const VALID_DAYS: u32 = 730;
const DAY: Duration = Duration::from_secs(24 * 3600);

pub struct Authority {
    pub certificate: CertificateDer<'static>,
    /// Answers a client's handshake as any of GitHub's hosts.
    pub acceptor: TlsAcceptor,
}

impl Authority {
    pub fn new(names: &Names) -> Result<Self> {
        // A box may trust two gateways, and clients look an authority up by its name.
        let title = format!("agent-system gateway {}", random_hex(4)?);
        Self::generate(names, &title).map_err(|error| {
            Failure::failed(format!("cannot make the gateway's certificate: {error}"))
        })
    }

    fn generate(
        names: &Names,
        title: &str,
    ) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let mut authority = parameters(Vec::new(), title)?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        authority.name_constraints = Some(NameConstraints {
            permitted_subtrees: names.domains().map(GeneralSubtree::DnsName).collect(),
            // A limit on names says nothing about addresses.
            excluded_subtrees: vec![
                GeneralSubtree::IpAddress(CidrSubnet::V4([0; 4], [0; 4])),
                GeneralSubtree::IpAddress(CidrSubnet::V6([0; 16], [0; 16])),
            ],
        });
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = parameters(names.certified(), names.github.name())?;
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let server = server.signed_by(&key, &authority)?;

        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![server.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self {
            certificate: authority.der().clone(),
            acceptor: Arc::new(config).into(),
        })
    }
}

fn parameters(
    hosts: Vec<String>,
    title: &str,
) -> std::result::Result<CertificateParams, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now());

    let mut parameters = CertificateParams::new(hosts)?;
    parameters
        .distinguished_name
        .push(DnType::CommonName, title);
    // A box's clock may be behind ours.
    parameters.not_before = now - 2 * DAY;
    parameters.not_after = now + VALID_DAYS * DAY;
    Ok(parameters)
}

#[allow(
    deprecated,
    reason = "the other provider has post-quantum key exchange, but runs code as each process starts"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
