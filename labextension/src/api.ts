import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

export async function requestApi<T>(settings: ServerConnection.ISettings, route: string, method = 'GET'): Promise<T> {
  const url = `${URLExt.join(settings.baseUrl, 'wes/api')}/${route}`;
  const response = await ServerConnection.makeRequest(url, { method }, settings);
  if (!response.ok) {
    throw await ServerConnection.ResponseError.create(response);
  }
  return (await response.json()) as T;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
