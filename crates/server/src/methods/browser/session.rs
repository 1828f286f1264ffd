//! A browser's life: started by the first call that needs it, and kept for the next.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::{Mutex, MutexGuard};

use super::{BrowserEnv, LoadedDocument};
use crate::methods::{Failure, Setup};

/// The share of a call's deadline that a page may take. The rest is for saying what went wrong.
const LOADING_SHARE: f32 = 0.95;

/// A tool that controls a browser.
#[async_trait]
pub(crate) trait Driver: Sized + Send + 'static {
    /// Whether the tool can be told to give up a call. Otherwise it may still be busy with one that
    /// failed or was cancelled, and cannot be used again.
    const CAN_CANCEL: bool = false;

    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure>;

    /// The value of a JavaScript expression that gives a string.
    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure>;

    /// Whether the tool is known to have ended since the last call.
    fn has_stopped(&self) -> bool {
        false
    }
}

pub(crate) struct Browser<D> {
    pub setup: Setup,
    session: Mutex<Option<BrowserSession<D>>>,
}

pub(crate) struct BrowserSession<D> {
    pub driver: D,
    pub env: BrowserEnv,
    /// `None` until a [`super::Viewer`] has been asked for a page.
    pub(super) showing: Option<LoadedDocument>,
}

/// One call's hold on the browser. Dropped without [`Self::keep`], as when the call fails or times
/// out, it ends the browser unless the tool can cancel, and the next call starts a new one.
pub(crate) struct BrowserGuard<'a, D: Driver> {
    session: MutexGuard<'a, Option<BrowserSession<D>>>,
    is_kept: bool,
    /// When to stop waiting for a page.
    pub(super) due: Instant,
}

impl<D> From<Setup> for Browser<D> {
    fn from(setup: Setup) -> Self {
        Self { setup, session: Mutex::default() }
    }
}

impl<D: Driver> Browser<D> {
    pub(crate) async fn lock(&self) -> Result<BrowserGuard<'_, D>, Failure> {
        let due = Instant::now() + self.setup.deadline.mul_f32(LOADING_SHARE);
        let mut session = self.session.lock().await;
        session.take_if(|session| session.driver.has_stopped());
        if session.is_none() {
            let env = BrowserEnv::new(&self.setup).await?;
            *session = Some(BrowserSession {
                driver: D::start(&env, &self.setup).await?,
                env,
                showing: None,
            });
        }
        Ok(BrowserGuard { session, is_kept: false, due })
    }
}

impl<D: Driver> BrowserSession<D> {
    pub(crate) async fn document(&mut self) -> Result<LoadedDocument, Failure> {
        serde_json::from_str(&self.driver.evaluate(LoadedDocument::script()).await?)
            .map_err(|_| Failure::error("the page's state cannot be read"))
    }
}

impl<D: Driver> BrowserGuard<'_, D> {
    pub(crate) fn keep(mut self) {
        self.is_kept = true;
    }
}

impl<D: Driver> Drop for BrowserGuard<'_, D> {
    fn drop(&mut self) {
        if !self.is_kept && !D::CAN_CANCEL {
            *self.session = None;
        }
    }
}

impl<D: Driver> Deref for BrowserGuard<'_, D> {
    type Target = BrowserSession<D>;

    fn deref(&self) -> &Self::Target {
        self.session.as_ref().expect("a guard is made only for a running browser")
    }
}

impl<D: Driver> DerefMut for BrowserGuard<'_, D> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.session.as_mut().expect("a guard is made only for a running browser")
    }
}
