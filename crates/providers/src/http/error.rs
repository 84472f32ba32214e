//! What went wrong with a client or a connection, in words for the user.

use std::error::Error;

use rustls::CertificateError;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("`{0}` is not an http:// or https:// address")]
    Address(String),
    #[error("cannot set up HTTP ({0}); check SSL_CERT_FILE and the proxy variables")]
    Setup(String),
}

/// An error with its causes. reqwest's own text says little more than that something failed.
pub fn describe_error(error: reqwest::Error) -> String {
    // The address can hold a key in its query.
    let error = error.without_url();
    let causes = causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
    match remedy(&error) {
        Some(remedy) => format!("{causes}. {remedy}"),
        None => causes,
    }
}

/// What to do about a failure to connect that no retry can cure.
pub(crate) fn remedy(error: &reqwest::Error) -> Option<&'static str> {
    causes(error).find_map(|mut cause| {
        // An I/O error does not give what it wraps as its source.
        while let Some(inner) = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
            cause = inner;
        }
        let Some(rustls::Error::InvalidCertificate(flaw)) = cause.downcast_ref() else {
            // The type of this error is private to the HTTP library.
            return (cause.to_string() == "tunnel error: proxy authorization required")
                .then_some("Put the proxy's user and password in its variable, as in http://USER:PASSWORD@HOST:PORT");
        };
        Some(match flaw {
            CertificateError::NotValidForNameContext { .. } => "Use a name that the certificate has in `base_url`",
            CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. } => {
                "Check this machine's clock, or have the certificate renewed"
            }
            _ => {
                "If your company or its proxy signs the certificate, name its authority's PEM file in \
                 UNCUT_CA_CERTIFICATE or in the `ca_certificate` key"
            }
        })
    })
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source())
}
