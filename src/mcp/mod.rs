//! The MCP server, on stdio: the lifecycle's tools and resources, and the tools that drive blocks
//! and supervise a run.

mod blocks;
mod next_action;
mod progress;
mod tools;

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ResourceContents, ResourceUpdatedNotificationParam, ServerCapabilities,
    ServerConfig, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, ServiceExt};
use strum::VariantArray;
use tokio::sync::broadcast;

use self::progress::Progress;
use crate::engine::{Engine, Notices};
use crate::error::{Context, OrLog, Result};
use crate::lifecycle::{self, Call, Resource};
use crate::process::{self, Runner};

/// How often the resources are compared with what they were. A watch on files would miss folders
/// that do not exist yet, and state that is in the journal.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Answers the requests of one client.
struct Server {
    /// Carries the URI of each resource that changes to the clients that listen.
    changes: broadcast::Sender<String>,
}

/// Serves until the client closes stdin.
pub fn serve() -> Result<()> {
    let engine = open_engine(Runner::default(), Notices::to(|_| ()))?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .could_not("start the server")?;
    let served = runtime.block_on(async {
        let known = read_resources(&engine);
        let (changes, _) = broadcast::channel(64);
        let server = Server {
            changes: changes.clone(),
        };
        let service = server
            .serve(rmcp::transport::stdio())
            .await
            .could_not("greet the client")?;
        tokio::spawn(watch_resources(
            engine,
            known,
            service.peer().clone(),
            changes,
        ));
        service.waiting().await.could_not("serve")?;
        Ok(())
    });
    process::stop_everything();
    runtime.shutdown_background();
    served
}

/// Opens an engine at the lifecycle's root. Each request gets its own, so that it sees the settings
/// as they are now.
fn open_engine(runner: Runner, notices: Notices) -> Result<Engine> {
    let root = lifecycle::chosen_root().unwrap_or_else(|| ".".into());
    Engine::open(&root, runner, notices)
}

/// The text of each resource, in the order of [`Resource::VARIANTS`]. For a resource that cannot be
/// read, the error's message stands in.
fn read_resources(engine: &Engine) -> Vec<String> {
    let call = Call::new(engine);
    Resource::VARIANTS
        .iter()
        .map(|&resource| {
            call.resource(resource)
                .unwrap_or_else(|error| error.message)
        })
        .collect()
}

/// Tells the client of every change to a resource, whoever made it. `known` has their last texts. A
/// client of the older protocols hears whether or not it has subscribed. A client of the newer ones
/// hears only through `subscriptions/listen`.
async fn watch_resources(
    engine: Engine,
    mut known: Vec<String>,
    client: Peer<RoleServer>,
    changes: broadcast::Sender<String>,
) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let now = read_resources(&engine);
        for ((resource, now), before) in Resource::VARIANTS.iter().zip(&now).zip(&known) {
            if now == before {
                continue;
            }
            // Sending fails if no one listens.
            let has_listener = changes.send(resource.uri()).is_ok();
            if !has_listener && has_older_protocol(&client) {
                client
                    .notify_resource_updated(ResourceUpdatedNotificationParam::new(resource.uri()))
                    .await
                    .or_log("tell the client of a change");
            }
        }
        known = now;
    }
}

/// Whether the client speaks a protocol from before `subscriptions/listen`.
fn has_older_protocol(client: &Peer<RoleServer>) -> bool {
    client
        .peer_info()
        .is_some_and(|info| info.protocol_version < ProtocolVersion::V_2026_07_28)
}

/// Runs `work` off the server's thread, so that a long gate holds up no other request. Cancelling
/// the request kills its commands.
async fn in_background<T: Send + 'static>(
    context: RequestContext<RoleServer>,
    work: impl FnOnce(&Engine) -> Result<T, ErrorData> + Send + 'static,
) -> Result<T, ErrorData> {
    let runner = Runner::default();
    let task_runner = runner.clone();
    let progress = Progress::of(&context);
    let notices = progress.notices();
    let task = tokio::task::spawn_blocking(move || {
        let engine =
            open_engine(task_runner, notices).map_err(|error| tools::rpc_error(&error, None))?;
        // A confined agent's work is in its private clone, which must also get what the call
        // commits.
        let catch_up = || {
            let caught_up = engine.workspace.sandbox.catch_up(&engine.repo.here);
            caught_up.map_err(|error| tools::rpc_error(&error, None))
        };
        catch_up()?;
        let result = work(&engine);
        catch_up().and(result)
    });

    let Some(done) = context.ct.run_until_cancelled(progress.during(task)).await else {
        runner.cancel();
        return Err(ErrorData::internal_error("the request was cancelled", None));
    };
    done.map_err(|error| ErrorData::internal_error(error.to_string(), None))?
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources()
            .enable_resources_subscribe()
            .build();
        let program = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities)
            .with_server_info(program)
            .with_instructions(include_str!("instructions.md"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::all()
                .into_iter()
                .map(|tool| tool.definition)
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let tool = tools::all()
            .into_iter()
            .find(|tool| tool.definition.name == request.name)
            .ok_or_else(unknown)?;
        let arguments = request.arguments.unwrap_or_default().into();
        in_background(context, move |engine| (tool.handler)(engine, arguments))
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
        let text = in_background(context, read).await?;
        let contents = ResourceContents::text(text, request.uri);
        Ok(ReadResourceResult::new(vec![contents.with_mime_type(resource.mime_type())]).into())
    }

    /// Accepts a subscription to those of the requested resources that exist, and to nothing else.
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

    /// Tells the client of each change to a resource that it asked about, until it cancels.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes.subscribe();
        let cancellation = &context.request_context().ct;
        while let Some(change) = cancellation.run_until_cancelled(changes.recv()).await {
            for uri in context.accepted().resource_subscriptions.iter().flatten() {
                let may_have_changed = match &change {
                    Ok(changed) => changed == uri,
                    // A listener that has fallen behind may have missed a change to any resource.
                    Err(_) => true,
                };
                if may_have_changed {
                    let sent = context.sink().notify_resource_updated(uri).await;
                    sent.or_log("tell the client of a change");
                }
            }
        }
        Ok(())
    }

    /// Does nothing, since a client of the older protocols is told of every change anyway.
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
