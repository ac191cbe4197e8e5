// Starts `lanewise dap` for VS Code, which does the rest through the Debug Adapter Protocol.

const { execFile } = require('node:child_process');
const { basename } = require('node:path');
const { promisify } = require('node:util');
const vscode = require('vscode');

/** @returns {string} */
function binary() {
  return vscode.workspace.getConfiguration('lanewise').get('path', 'lanewise');
}

/** VS Code says nothing when an adapter fails to start. */
async function requireBinary() {
  await promisify(execFile)(binary(), ['--version']).catch(() => {
    throw new Error(
      `Cannot run \`${binary()}\`. Install lanewise, or give its full path in the setting lanewise.path.`,
    );
  });
}

/** @returns {Promise<number | undefined>} */
async function pickSession() {
  const { stdout } = await promisify(execFile)(binary(), ['sessions', '--json'], { maxBuffer: Infinity });
  /** @type {{ id: number, name: string, device: string }[]} */
  const sessions = JSON.parse(stdout).sessions;
  if (!sessions.length) throw new Error('There are no sessions yet. `lanewise run` and `lanewise debug` make them.');
  const items = sessions.map(({ id, name, device }) => ({
    id,
    label: name,
    description: `${id}, on ${device}`,
  }));
  return (
    await vscode.window.showQuickPick(items, {
      title: 'Debug a session',
      matchOnDescription: true,
    })
  )?.id;
}

/**
 * @param {vscode.Uri | undefined} file
 * @returns {vscode.DebugConfiguration}
 */
function launchOf(file = vscode.window.activeTextEditor?.document.uri) {
  if (!file?.fsPath.endsWith('.toml')) throw new Error('Open a launch file first. `lanewise init` writes one.');
  return {
    type: 'lanewise',
    request: 'launch',
    name: basename(file.fsPath),
    program: file.fsPath,
  };
}

/**
 * With no launch.json, the configuration is empty.
 * @param {vscode.WorkspaceFolder | undefined} folder
 * @param {vscode.DebugConfiguration} configuration
 * @returns {Promise<vscode.DebugConfiguration | undefined>}
 */
async function resolveDebugConfiguration(folder, configuration) {
  await requireBinary();
  if (!configuration.request) return launchOf(undefined);
  if (configuration.request === 'launch') return configuration;
  const session = configuration.session ?? (await pickSession());
  return session === undefined ? undefined : { cwd: folder?.uri.fsPath, ...configuration, session };
}

/** @param {vscode.Uri | undefined} file */
async function debugFile(file) {
  const configuration = launchOf(file);
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(configuration.program));
  await vscode.debug.startDebugging(folder, configuration);
}

async function debugSession() {
  const configuration = {
    type: 'lanewise',
    request: 'attach',
    name: 'Recorded session',
  };
  await vscode.debug.startDebugging(vscode.workspace.workspaceFolders?.[0], configuration);
}

async function openLaneTable() {
  const selected = vscode.debug.activeStackItem;
  if (selected?.session.type !== 'lanewise') throw new Error('Start debugging a kernel first.');
  const frameId = selected instanceof vscode.DebugStackFrame ? selected.frameId : undefined;
  const { url } = await selected.session.customRequest('laneTable', {
    frameId,
  });
  await vscode.env.openExternal(vscode.Uri.parse(url));
}

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory('lanewise', {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(binary(), ['dap']),
    }),
    vscode.debug.registerDebugConfigurationProvider('lanewise', {
      resolveDebugConfiguration,
    }),
    vscode.commands.registerCommand('lanewise.debugFile', debugFile),
    vscode.commands.registerCommand('lanewise.debugSession', debugSession),
    vscode.commands.registerCommand('lanewise.openLaneTable', openLaneTable),
  );
};
