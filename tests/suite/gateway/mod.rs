//! `gateway`: a client in a box, which has only the shared directory, and the mock behind the gateway.

mod api;
mod boundary;
mod clients;
mod corpus;
mod failures;
mod pushes;
mod scene;
mod shims;
mod undoing;
