//! What is in a directory of a checkpoint. Most directories do not change, and then cost no copy and no encoding.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::tree::Node;

/// A directory's nodes, in the order of their names. A new tree shares them with the old one where nothing has changed.
#[derive(Debug, Clone, Default)]
pub struct Children(Arc<Listing>);

#[derive(Debug, Clone, Default)]
struct Listing {
    /// The bytes that it was loaded from. `None` once it has been changed.
    encoded: Option<Vec<u8>>,
    /// The nodes, decoded by whichever thread of the walk first comes to them.
    nodes: OnceLock<Vec<Node>>,
}

impl Children {
    pub fn new(nodes: Vec<Node>) -> Self {
        Self(Arc::new(Listing {
            encoded: None,
            nodes: nodes.into(),
        }))
    }

    pub fn nodes(&self) -> &[Node] {
        // The file that it came from had the right checksum, so it can be decoded.
        let decode = || postcard::from_bytes(self.0.encoded.as_deref()?).ok();
        self.0.nodes.get_or_init(|| decode().unwrap_or_default())
    }

    pub fn nodes_mut(&mut self) -> &mut [Node] {
        self.nodes();
        let listing = Arc::make_mut(&mut self.0);
        listing.encoded = None;
        listing.nodes.get_mut().map_or(&mut [], Vec::as_mut_slice)
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl PartialEq for Children {
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other) || self.nodes() == other.nodes()
    }
}

impl Serialize for Children {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.encoded {
            Some(encoded) => serializer.serialize_bytes(encoded),
            None => serializer
                .serialize_bytes(&postcard::to_stdvec(self.nodes()).map_err(ser::Error::custom)?),
        }
    }
}

impl<'de> Deserialize<'de> for Children {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(Listing {
            encoded: Some(<&[u8]>::deserialize(deserializer)?.to_vec()),
            nodes: OnceLock::new(),
        })))
    }
}
