import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

export async function requestApi<T>(
  settings: ServerConnection.ISettings,
  route: string,
  method = 'GET',
  body?: object
): Promise<T> {
  const url = `${URLExt.join(settings.baseUrl, 'wes/api')}/${route}`;
  const response = await ServerConnection.makeRequest(url, { method, body: body && JSON.stringify(body) }, settings);
  if (response.status === 404 && !response.headers.get('content-type')?.includes('json')) {
    throw new Error('The Wes server extension is off. `wes doctor` says how to turn it on.');
  }
  if (!response.ok) {
    throw await ServerConnection.ResponseError.create(response);
  }
  return (await response.json()) as T;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
