//! The MCP server, on stdio: the lifecycle's tools and resources, and the tools that drive blocks
//! and supervise a run.

mod blocks;
mod next_action;
mod progress;
mod tools;

use self::progress::Progress;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::SubscriptionContext;
use std::time::Duration;
use tokio::sync::broadcast;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ResourceContents, ResourceUpdatedNotificationParam, ServerCapabilities, ServerConfig,
    SubscribeRequestParams, UnsubscribeRequestParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, ServiceExt};
use strum::VariantArray;

use crate::engine::{Engine, Notices};
use crate::error::{Context, OrLog, Result};
use crate::lifecycle::{self, Call, Resource};
use crate::process::{self, Runner};

/// How often the resources are compared with what they were. A watch on files would miss folders
/// that do not exist yet, and state that is in the journal.
const WATCH: Duration = Duration::from_millis(250);

struct Server {
    /// Carries the URI of each resource that changes to the clients that listen.
    changes: broadcast::Sender<String>,
}

/// Serves until the client closes stdin.
pub fn serve() -> Result<()> {
    let engine = open(Runner::default(), Notices::to(|_| ()))?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .could_not("start the server")?;
    let served = runtime.block_on(async {
        let known = read_all(&engine);
        let (changes, _) = broadcast::channel(64);
        let service = Server {
            changes: changes.clone(),
        }
        .serve(rmcp::transport::stdio())
        .await
        .could_not("greet the client")?;
        tokio::spawn(watch(engine, known, service.peer().clone(), changes));
        service.waiting().await.map(drop).could_not("serve")
    });
    process::stop_everything();
    runtime.shutdown_background();
    served
}

/// Each request gets its own engine, so that it sees the settings as they are now.
fn open(runner: Runner, notices: Notices) -> Result<Engine> {
    Engine::open(
        &lifecycle::chosen_root().unwrap_or_else(|| ".".into()),
        runner,
        notices,
    )
}

fn read_all(engine: &Engine) -> Vec<String> {
    let call = Call::new(engine);
    Resource::VARIANTS
        .iter()
        .map(|&resource| {
            call.resource(resource)
                .unwrap_or_else(|error| error.message)
        })
        .collect()
}

/// Tells of every change, whoever made it. A client of the older protocols hears whether or not it
/// has subscribed; one of the newer, only through `subscriptions/listen`.
async fn watch(
    engine: Engine,
    mut known: Vec<String>,
    client: Peer<RoleServer>,
    changes: broadcast::Sender<String>,
) {
    loop {
        tokio::time::sleep(WATCH).await;
        let now = read_all(&engine);
        for ((resource, now), before) in Resource::VARIANTS.iter().zip(&now).zip(&known) {
            let is_older = || {
                client
                    .peer_info()
                    .is_some_and(|info| info.protocol_version < ProtocolVersion::V_2026_07_28)
            };
            // Sending fails if no one listens.
            if now != before && changes.send(resource.uri()).is_err() && is_older() {
                client
                    .notify_resource_updated(ResourceUpdatedNotificationParam::new(resource.uri()))
                    .await
                    .or_log("tell the client of a change");
            }
        }
        known = now;
    }
}

/// Runs `work` off the server's thread, so that a long gate holds up no other request. Cancelling
/// kills its commands.
async fn in_background<T: Send + 'static>(
    context: RequestContext<RoleServer>,
    work: impl FnOnce(&Engine) -> Result<T, ErrorData> + Send + 'static,
) -> Result<T, ErrorData> {
    let runner = Runner::default();
    let (shared, progress) = (runner.clone(), Progress::of(&context));
    let notices = progress.notices();
    let task = tokio::task::spawn_blocking(move || {
        work(&open(shared, notices).map_err(|error| tools::rpc_error(&error, None))?)
    });
    let done = context
        .ct
        .run_until_cancelled(progress.during(task))
        .await
        .ok_or_else(|| {
            runner.cancel();
            ErrorData::internal_error("the request was cancelled", None)
        })?;
    done.map_err(|error| ErrorData::internal_error(error.to_string(), None))?
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_resources()
                .enable_resources_subscribe()
                .build(),
        )
        .with_server_info(Implementation::new(
            env!("CARGO_PKG_NAME"),
            env!("CARGO_PKG_VERSION"),
        ))
        .with_instructions(include_str!("instructions.md"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::all().into_iter().map(|(tool, _)| tool).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let (_, handler) = tools::all()
            .into_iter()
            .find(|(tool, _)| tool.name == request.name)
            .ok_or_else(unknown)?;
        let arguments = request.arguments.unwrap_or_default().into();
        in_background(context, move |engine| handler(engine, arguments))
            .await
            .map(Into::into)
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let listed = |resource: &Resource| {
            let named = rmcp::model::Resource::new(resource.uri(), resource.to_string());
            named
                .with_description(resource.description())
                .with_mime_type(resource.mime_type())
        };
        Ok(ListResourcesResult::with_all_items(
            Resource::VARIANTS.iter().map(listed).collect(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let unknown =
            || ErrorData::resource_not_found(format!("there is no resource {}", request.uri), None);
        let resource = *Resource::VARIANTS
            .iter()
            .find(|resource| resource.uri() == request.uri)
            .ok_or_else(unknown)?;
        let read = move |engine: &Engine| {
            Call::new(engine)
                .resource(resource)
                .map_err(|error| tools::rpc_error(&error, None))
        };
        let contents = ResourceContents::text(in_background(context, read).await?, request.uri);
        Ok(ReadResourceResult::new(vec![contents.with_mime_type(resource.mime_type())]).into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::default();
        let is_ours = |uri: &&String| {
            Resource::VARIANTS
                .iter()
                .any(|resource| resource.uri() == **uri)
        };
        accepted.resource_subscriptions = requested
            .resource_subscriptions
            .as_ref()
            .map(|uris| uris.iter().filter(is_ours).cloned().collect());
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes.subscribe();
        while let Some(change) = context
            .request_context()
            .ct
            .run_until_cancelled(changes.recv())
            .await
        {
            // A listener that has fallen behind may have missed a change to any.
            let wanted = context.accepted().resource_subscriptions.iter().flatten();
            for uri in
                wanted.filter(|uri| change.as_ref().ok().is_none_or(|changed| changed == *uri))
            {
                context
                    .sink()
                    .notify_resource_updated(uri)
                    .await
                    .or_log("tell the client of a change");
            }
        }
        Ok(())
    }

    async fn subscribe(
        &self,
        _: SubscribeRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn unsubscribe(
        &self,
        _: UnsubscribeRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }
}
